// Helpers for layers that do their work on the host.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backend/device.h"
#include "ops/host_batch.h"

namespace crema {

// Returns the values of an NCHW tensor of a Real type, as floats. It waits for the device.
inline std::vector<float> DownloadFloats(Device& device, const Tensor& tensor) {
  return VisitReal(tensor.dtype, [&]<class T>() {
    std::vector<T> values(tensor.count());
    if (!values.empty()) device.Download(values.data(), tensor.data, tensor.bytes());
    if constexpr (std::is_same_v<T, float>) {
      return values;
    } else {
      return std::vector<float>(values.begin(), values.end());
    }
  });
}

// Converts the floats to `dtype`, and stages them in `batch`.
inline void StageFloats(Device& device, std::span<const float> values, DType dtype,
                        HostBatch& batch) {
  batch.Stage(device, {std::ssize(values)}, dtype, [&](const Tensor& host) {
    VisitReal(dtype, [&]<class T>() { std::ranges::copy(values, host.as<T>()); });
  });
}

}  // namespace crema
