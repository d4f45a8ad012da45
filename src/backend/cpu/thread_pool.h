#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace crema::cpu {

// The CPUs that this process may run on.
int AffinityCount();

// The calling thread and size() - 1 workers. They spin briefly between jobs, because a net's
// steps come microseconds apart, and then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls body(task, thread) for each task in [0, tasks), and returns when all are done. Which
  // thread takes which task varies, so sums that must repeat are kept for each task, not for each
  // thread. `body` must not throw, or call Run.
  template <class Body>
  void Run(int64_t tasks, const Body& body) {
    Run(tasks, &body, [](const void* erased, int64_t task, int thread) {
      (*static_cast<const Body*>(erased))(task, thread);
    });
  }

 private:
  using Call = void (*)(const void* body, int64_t task, int thread);

  void Run(int64_t tasks, const void* body, Call call);
  void Work(int thread);
  void TakeTasks(int thread);
  void Stop();

  std::vector<std::thread> workers_;
  const void* body_ = nullptr;
  Call call_ = nullptr;
  int64_t tasks_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<uint32_t> job_ = 0;
  // Tasks are counted down, so a worker that wakes late finds none and holds nobody up.
  alignas(64) std::atomic<int64_t> untaken_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
};

}  // namespace crema::cpu
