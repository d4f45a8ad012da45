#pragma once

#include <vector>

#include "backend/device.h"
#include "ops/copy.h"

namespace crema {

// Carries the values of one top from the host to the device. It holds them in a buffer of its own,
// because a layer may not write its top's memory until Forward.
class HostBatch {
 public:
  // Calls fill(tensor) to write the batch in host memory, and uploads it if the device is a GPU.
  template <class Fill>
  void Stage(Device& device, const Shape& shape, DType dtype, Fill fill) {
    on_device_ = {memory_.Reserve(device, shape.count() * SizeOf(dtype)), shape, dtype};
    if (device.is_host()) return fill(on_device_);
    on_host_.resize(on_device_.bytes());
    fill(Tensor{on_host_.data(), shape, dtype});
    if (!on_host_.empty()) device.Upload(on_device_.data, on_host_.data(), on_host_.size());
  }

  // Copies the staged batch to the top, which may have fewer rows than were staged.
  void Forward(Device& device, const Tensor& top) const { Forward(device, top, top); }
  void Forward(Device& device, const Tensor& like, Destination to) const {
    Copy(device, {on_device_.data, like.shape, like.dtype}, to);
  }

 private:
  std::vector<std::byte> on_host_;
  Buffer memory_;
  Tensor on_device_;
};

}  // namespace crema
