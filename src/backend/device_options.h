#pragma once

#include <optional>
#include <string>
#include <vector>

namespace crema {

enum class Precision {
  kFloat32,
  kTensorFloat32,  // Float32 values, multiplied with 10 fraction bits on a GPU's tensor cores.
  kBFloat16,
  kFloat16,
  kFloat64,
  kInt8,  // For inference on the CPU, where a calibration allows it. The rest is float32.
};

struct DeviceOptions {
  std::optional<int> gpu;  // The CPU if there is none.
  int threads = 0;         // 0 is one for each CPU in the process's affinity.
  Precision precision = Precision::kFloat32;
  bool optimize = true;        // False selects the reference kernels, and turns every pass off.
  bool deterministic = false;  // A GPU gives up speed to repeat bit for bit. The CPU always does.
  bool keep_ties = false;      // Every convolution gives equal outputs for equal windows.
  std::vector<std::string> calibrations;  // For int8. Each net takes the file for its weights.
};

}  // namespace crema
