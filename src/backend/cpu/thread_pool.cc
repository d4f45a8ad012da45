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

ThreadPool::ThreadPool(int size) : shares_(size) {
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
  unfinished_ = tasks;
  for (int thread = 0; thread < size(); ++thread) {
    // This publishes the fields above to whoever takes a task.
    shares_[thread].tasks.store({static_cast<int32_t>(FirstTask(thread, tasks)),
                                 static_cast<int32_t>(FirstTask(thread + 1, tasks))},
                                std::memory_order_release);
  }
  ++job_;
  job_.notify_all();
  TakeTasks(0);
  while (!SpinUntil([&] { return unfinished_ == 0; })) {
  }
}

void ThreadPool::TakeTasks(int thread) {
  int64_t done = 0;
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    std::atomic<Untaken>& share = shares_[(thread + distance) % shares_.size()].tasks;
    const bool is_own = distance == 0;
    for (Untaken left = share; left.begin < left.end;) {
      if (!share.compare_exchange_weak(left, {left.begin + is_own, left.end - !is_own})) continue;
      call_(body_, is_own ? left.begin : left.end - 1, thread);
      ++done;
      left = share;
    }
  }
  if (done > 0) unfinished_ -= done;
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
