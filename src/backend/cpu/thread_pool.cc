#include "backend/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "core/check.h"

namespace crema::cpu {
namespace {

constexpr std::chrono::microseconds kSpinTime(500);

// Returns whether `done` came true within kSpinTime.
template <class Done>
bool SpinUntil(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();  // A prefetch thread, or the thread waited for, may need this core.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int AffinityCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int size) {
  try {
    for (int thread = 1; thread < size; ++thread) {
      workers_.emplace_back([this, thread] { Work(thread); });
    }
  } catch (const std::system_error& error) {
    Stop();
    Fail("cannot start ", size, " threads: ", error.what());
  }
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Stop() {
  stopping_ = true;
  ++job_;
  job_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t tasks, const void* body, Call call) {
  if (tasks <= 1 || workers_.empty()) {
    for (int64_t task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  body_ = body;
  call_ = call;
  tasks_ = tasks;
  unfinished_ = tasks;
  untaken_ = tasks;  // Publishes the fields above to whoever takes a task.
  ++job_;
  job_.notify_all();
  TakeTasks(0);
  while (!SpinUntil([&] { return unfinished_ == 0; })) {
  }
}

void ThreadPool::TakeTasks(int thread) {
  for (int64_t left = untaken_--; left > 0; left = untaken_--) {
    call_(body_, tasks_ - left, thread);
    --unfinished_;
  }
}

void ThreadPool::Work(int thread) {
  uint32_t seen = 0;
  while (!stopping_) {
    if (!SpinUntil([&] { return job_ != seen; })) job_.wait(seen);
    seen = job_;
    TakeTasks(thread);
  }
}

}  // namespace crema::cpu
