#include "backend/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>

#include "backend/cpu/spin.h"
#include "backend/cpu/workers.h"

namespace crema::cpu {

int AffinityCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int size) : shares_(size) {
  if (size > 1) Enlist();
}

ThreadPool::~ThreadPool() {
  if (workers_ && workers_ == &Workers::OfProcess()) workers_->Release(*this);
}

void ThreadPool::Enlist() {
  Workers& workers = Workers::OfProcess();
  if (workers_ == &workers) return;
  first_worker_ = workers.Reserve(size() - 1);
  workers_ = &workers;
  invited_ = 0;
}

void ThreadPool::Run(int64_t tasks, const void* body, Call call) {
  if (tasks <= 1 || size() == 1) {
    for (int64_t task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  Enlist();
  body_ = body;
  call_ = call;
  unfinished_ = tasks;
  for (int thread = 0; thread < size(); ++thread) {
    // This publishes the fields above to whoever takes a task.
    shares_[thread].tasks.store({static_cast<int32_t>(FirstTask(thread, tasks)),
                                 static_cast<int32_t>(FirstTask(thread + 1, tasks))},
                                std::memory_order_release);
  }
  workers_->Invite(*this);
  TakeTasks(0);
  while (!SpinUntil([&] { return unfinished_ == 0; })) {
  }
}

// Runs the thread's own share from the front, and then steals from the back of the others. If every
// thread checked every share, finishing would cost the square of the thread count, so a worker
// gives up after a few empty shares in a row. Run's caller checks them all, so no task is left.
void ThreadPool::TakeTasks(int thread) {
  constexpr size_t kPatience = 3;
  int64_t done = 0;
  size_t limit = thread == 0 ? shares_.size() : 1 + kPatience;
  for (size_t distance = 0; distance < std::min(limit, shares_.size()); ++distance) {
    std::atomic<Untaken>& share = shares_[(thread + distance) % shares_.size()].tasks;
    const bool is_own = distance == 0;
    for (Untaken left = share; left.begin < left.end;) {
      if (!share.compare_exchange_weak(left, {left.begin + is_own, left.end - !is_own})) continue;
      call_(body_, is_own ? left.begin : left.end - 1, thread);
      ++done;
      limit = std::max(limit, distance + 1 + kPatience);
      left = share;
    }
  }
  if (done > 0) unfinished_ -= done;
}

}  // namespace crema::cpu
