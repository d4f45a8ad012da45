// The process's worker threads, which every device's kernels and all slow host work share.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "backend/cpu/thread_pool.h"

namespace crema::cpu {

// A worker runs a ThreadPool's tasks if it is invited to, and otherwise takes a job (jobs.h). The
// thread that asks for help works too, and waits only for work that others have begun, so busy
// workers never block it. Workers start when they are first needed, and last as long as the
// process.
class Workers {
 public:
  static constexpr int kMost = 4096;

  // Returns the process's workers. The child of a fork inherits no threads, so it gets new ones.
  static Workers& OfProcess();

  // Reserves the `count` adjacent workers that the fewest pools use, and returns the first's index.
  int Reserve(int count);
  // Ends the pool's reservation, and waits until no worker is accessing the pool.
  void Release(ThreadPool& pool);
  // Asks the pool's workers to take its tasks.
  void Invite(ThreadPool& pool);

  // See jobs.h.
  void RunJobs(int64_t count, const std::function<void(int64_t)>& job);

 private:
  struct alignas(64) Worker {
    std::atomic<ThreadPool*> invitation = nullptr;
    std::atomic<uint32_t> signals = 0;
    int pools = 0;  // The number of pools that have reserved this worker.

    void Signal();
  };
  struct Jobs {
    const std::function<void(int64_t)>& job;
    std::vector<std::exception_ptr> failures;  // One for each index.
    int64_t next = 0, running = 0;
  };

  void Start(int count);
  [[noreturn]] void Work(int index, Worker& worker);
  bool TakeJob();
  void RunNext(Jobs& jobs, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::array<Worker*, kMost> workers_{};
  int started_ = 0;
  std::list<Jobs*> queue_;  // The jobs that still have indices to hand out.
  std::atomic<bool> has_jobs_ = false;
  std::condition_variable job_done_;
};

}  // namespace crema::cpu
