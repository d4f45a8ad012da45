#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace crema::cpu {

// Returns the number of CPUs that this process may run on.
int AffinityCount();

class Workers;

// A device's part of the process's workers (workers.h): size() - 1 of them, and the calling thread.
// One thread at a time may call Run. It works in the child of a fork too.
class ThreadPool {
 public:
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Calls body(task, thread) for each task in [0, tasks), and returns when all are done. Each
  // thread begins with its own range of tasks, the same in every call, so that it mostly reads what
  // it wrote itself: cores may share no cache. It then steals tasks from other threads, so
  // reproducible partial sums must be kept by task, not by thread. `body` must not throw, or call
  // Run.
  template <class Body>
  void Run(int64_t tasks, const Body& body) {
    Run(tasks, &body, [](const void* erased, int64_t task, int thread) {
      (*static_cast<const Body*>(erased))(task, thread);
    });
  }

  // Reverses the order of each thread's own range of tasks: returns the task that is as far from
  // the end of that range as `task` is from its start.
  int64_t Mirrored(int64_t task, int64_t tasks) const {
    const auto thread = static_cast<int>(task * size() / tasks);
    return FirstTask(thread, tasks) + FirstTask(thread + 1, tasks) - 1 - task;
  }

 private:
  friend class Workers;

  struct alignas(8) Untaken {
    int32_t begin, end;
  };
  struct alignas(64) Share {
    std::atomic<Untaken> tasks;
  };
  using Call = void (*)(const void* body, int64_t task, int thread);

  int64_t FirstTask(int thread, int64_t tasks) const {
    return (thread * tasks + size() - 1) / size();
  }
  void Run(int64_t tasks, const void* body, Call call);
  void Enlist();
  void TakeTasks(int thread);

  std::vector<Share> shares_;
  // The workers of the process that last ran this pool. A fork replaces them.
  Workers* workers_ = nullptr;
  int first_worker_ = 0;
  const void* body_ = nullptr;
  Call call_ = nullptr;
  // Run waits for tasks and not for workers, so a worker that comes late holds nobody up.
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> invited_ = 0;  // The number of workers that may still access this pool.
};

}  // namespace crema::cpu
