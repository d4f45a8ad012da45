#pragma once

#include <functional>
#include <memory>

#include "backend/device.h"

namespace crema {

// Queues the same work again and again: directly at first, and then from a recording.
class Replayer {
 public:
  // `binding` returns a number that changes whenever the work does. It is read again after `queue`,
  // whose first run may allocate.
  void Run(Device& device, const std::function<uint64_t()>& binding,
           const std::function<void()>& queue) {
    if (!warmed_up_ || binding() != binding_) {
      recording_.reset();
      queue();
      binding_ = binding();
      warmed_up_ = true;
      return;
    }
    if (!recording_) recording_ = device.Record(queue);
    recording_ ? recording_->Replay() : queue();
  }

 private:
  bool warmed_up_ = false;
  uint64_t binding_ = 0;
  std::unique_ptr<Recording> recording_;
};

}  // namespace crema
