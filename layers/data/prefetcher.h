#pragma once

#include <unistd.h>

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "backend/device.h"

namespace crema {

// Fills batches on a thread of its own, ahead of their use.
class Prefetcher {
 public:
  using Fill = std::function<void(std::byte* batch)>;

  // Keeps up to `ahead` batches of `bytes` each ready.
  Prefetcher(Device& device, int ahead, size_t bytes, Fill fill);
  ~Prefetcher();

  // The child of a fork() lacks the thread, so there a prefetcher can be neither used nor
  // destroyed. The deleter Stop leaks it instead.
  bool is_of_this_process() const { return process_ == getpid(); }
  struct Stop {
    void operator()(const Prefetcher* prefetcher) const {
      if (prefetcher->is_of_this_process()) delete prefetcher;
    }
  };

  // Sends the next batch to the device and returns its address there, which is good until the next
  // call. Rethrows any exception from filling that batch.
  const std::byte* Next();

 private:
  void Work();

  pid_t process_ = getpid();
  int slots_;
  std::unique_ptr<Feed> feed_;
  Fill fill_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t filled_ = 0, taken_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace crema
