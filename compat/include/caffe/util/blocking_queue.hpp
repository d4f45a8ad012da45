#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <queue>

#include "caffe/internal_thread.hpp"

namespace caffe {

template <typename T>
class BlockingQueue {
 public:
  void push(const T& item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    queue_.push(item);
    arrived_.notify_all();
  }

  // These two wait for an item.
  T pop(const string& log_on_wait = "") {
    const std::unique_lock<std::mutex> lock = AwaitItem(log_on_wait);
    T item = queue_.front();
    queue_.pop();
    return item;
  }
  T peek() {
    const std::unique_lock<std::mutex> lock = AwaitItem("");
    return queue_.front();
  }

  bool try_pop(T* item) { return TryFront(item, /*removes=*/true); }
  bool try_peek(T* item) { return TryFront(item, /*removes=*/false); }

  size_t size() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    return queue_.size();
  }

 private:
  std::unique_lock<std::mutex> AwaitItem(const string& message) {
    std::unique_lock<std::mutex> lock(mutex_);
    LOG_IF_EVERY_N(INFO, queue_.empty() && !message.empty(), 1000) << message;
    while (queue_.empty()) {
      detail::InterruptionPoint();
      arrived_.wait_for(lock, std::chrono::milliseconds(20));
    }
    return lock;
  }

  bool TryFront(T* item, bool removes) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (queue_.empty()) return false;
    *item = queue_.front();
    if (removes) queue_.pop();
    return true;
  }

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::queue<T> queue_;
};

}  // namespace caffe
