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

// A worker helps with a kernel if it is invited to, and otherwise takes a job. Whoever asks for
// help works too, and waits only for what others have begun, so busy workers never block anyone.
// Workers start when they are first needed, and last as long as the process.
class Workers {
 public:
  static constexpr int kMost = 4096;

  // The child of a fork, which has none of its parent's threads, gets new ones.
  static Workers& OfProcess();

  // Sets aside `count` adjacent workers, those that the fewest pools use, and returns the first.
  int Reserve(int count);
  // Ends the pool's reservation, and returns once no worker looks at it.
  void Release(ThreadPool& pool);
  // Asks the pool's workers to take its tasks.
  void Invite(ThreadPool& pool);

  // See jobs.h.
  void RunJobs(int64_t count, const std::function<void(int64_t)>& job);

 private:
  struct alignas(64) Worker {
    std::atomic<ThreadPool*> invitation = nullptr;
    std::atomic<uint32_t> signals = 0;
    int pools = 0;  // That have reserved it.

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
  std::list<Jobs*> queue_;  // Those with indices left.
  std::atomic<bool> has_jobs_ = false;
  std::condition_variable job_done_;
};

}  // namespace crema::cpu
