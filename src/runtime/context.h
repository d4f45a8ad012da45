#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "backend/device.h"
#include "backend/device_options.h"

namespace crema {

// Where and how nets run. There is no global mode: nets with separate contexts are independent,
// and those that share one are used from one thread at a time.
struct Context {
  // Throws if the device cannot be used, or cannot work in that precision.
  static Context Create(const DeviceOptions& options);

  std::shared_ptr<Device> device;
  DType dtype = DType::kFloat32;  // The narrowest type that values are stored in.
  uint64_t seed = 0;              // Unpredictable, until the caller sets it.
};

// From "fp32", "tf32", "bf16", "fp16" or "fp64".
Precision ParsePrecision(std::string_view name);

}  // namespace crema
