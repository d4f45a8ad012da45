#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backend/device.h"
#include "backend/device_options.h"
#include "backend/group.h"
#include "runtime/int8/calibration.h"

namespace crema {

struct Int8Options {
  std::vector<Calibration> calibrations;
  bool is_portable = false;  // Without `optimize`, the same plan runs on the plain C++ kernel.
};

// Where and how nets run. There is no global mode: nets with separate contexts are independent,
// and those that share one are used from one thread at a time.
struct Context {
  // Throws if the device cannot be used, or cannot work in that precision.
  static Context Create(const DeviceOptions& options);

  // Makes this context's nets one rank of a distributed job. All ranks need the same seed.
  void Join(std::shared_ptr<Group> job);
  // Returns a copy outside the job, for a net that a rank runs by itself.
  Context Alone() const { return {device, dtype, seed, keep_ties, int8, gpu}; }
  Ranks ranks() const {
    return group ? Ranks{group->rank(), group->size(), reducer.get()} : Ranks{};
  }

  std::shared_ptr<Device> device;
  DType dtype = DType::kFloat32;            // The narrowest type that values are stored in.
  uint64_t seed = 0;                        // Unpredictable, until the caller sets it.
  bool keep_ties = false;                   // From the options, or from CREMA_KEEP_TIES.
  std::shared_ptr<const Int8Options> int8;  // Null in any other precision.
  std::optional<int> gpu;                   // The device's number, unless it is the CPU.
  std::shared_ptr<Group> group;
  std::shared_ptr<Reducer> reducer;
};

// Parses "fp32", "tf32", "bf16", "fp16", "fp64" or "int8".
Precision ParsePrecision(std::string_view name);

}  // namespace crema
