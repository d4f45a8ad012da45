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
  std::optional<int> gpu;  // The GPU's number. nullopt selects the CPU.
  int threads = 0;         // 0 selects cpu::DefaultThreadCount().
  Precision precision = Precision::kFloat32;
  bool optimize = true;  // False selects the reference kernels, and turns every pass off.
  // Makes a GPU's results repeat bit for bit, at some cost in speed. The CPU's always repeat.
  bool deterministic = false;
  bool keep_ties = false;  // Every convolution gives equal outputs for equal windows.
  // Calibration files for int8. Each net takes the one that matches its weights.
  std::vector<std::string> calibrations;
};

}  // namespace crema
