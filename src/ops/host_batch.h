#pragma once

#include <vector>

#include "backend/device.h"
#include "ops/copy.h"

namespace crema {

// Carries the values of one top from the host. The top itself is not the layer's until Forward.
class HostBatch {
 public:
  // fill(rows) writes the batch, in host memory.
  template <class Fill>
  void Stage(Device& device, const Shape& shape, DType dtype, Fill fill) {
    on_device_ = {memory_.Reserve(device, shape.count() * SizeOf(dtype)), shape, dtype};
    if (device.is_host()) return fill(on_device_);
    on_host_.resize(on_device_.bytes());
    fill(Tensor{on_host_.data(), shape, dtype});
    if (!on_host_.empty()) device.Upload(on_device_.data, on_host_.data(), on_host_.size());
  }

  // The top may have fewer rows.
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
