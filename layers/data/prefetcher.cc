#include "layers/data/prefetcher.h"

namespace crema {

Prefetcher::Prefetcher(Device& device, int ahead, size_t bytes, Fill fill)
    : slots_(ahead + 1),  // One more, for the batch in use.
      feed_(device.MakeFeed(slots_, bytes)),
      fill_(std::move(fill)),
      thread_([this] { Work(); }) {}

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

const std::byte* Prefetcher::Next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return filled_ > taken_ || failure_; });
  if (filled_ == taken_) std::rethrow_exception(failure_);
  const std::byte* batch = feed_->Send(static_cast<int>(taken_ % slots_));
  ++taken_;
  changed_.notify_all();
  return batch;
}

void Prefetcher::Work() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [&] { return filled_ - taken_ < slots_ - 1 || stopping_; });
    if (stopping_) return;
    const int slot = static_cast<int>(filled_ % slots_);
    lock.unlock();
    std::exception_ptr failure;
    try {
      fill_(feed_->Claim(slot));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    if (!failure) ++filled_;
    changed_.notify_all();
  }
}

}  // namespace crema
