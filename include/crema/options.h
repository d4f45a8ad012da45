#pragma once

#include <optional>
#include <string>
#include <vector>

namespace crema {

// Where and how a net runs. Set the fields by name: later versions may add more at the end.
struct Options {
  // The GPU's number, or nothing for the CPU.
  std::optional<int> gpu = {};
  // The number of CPU threads for each session or trainer. 0 means one for each CPU that the
  // process may use.
  int threads = 0;
  // "fp32"; on a GPU also "tf32", "bf16" or "fp16"; for a Network on the CPU also "int8".
  // Arrays hold floats in any case.
  std::string precision = "fp32";
  // Blobs to keep readable, beside the inputs and outputs. The others are optimised away.
  std::vector<std::string> keep = {};
  // The level and stages that the layers' include and exclude rules test.
  int level = 0;
  std::vector<std::string> stages = {};
  // Turns off Winograd convolutions, whose rounding makes equal values unequal. Use it where ties
  // or exact zeros decide the result, as in saliency maps. CREMA_KEEP_TIES=1 does the same.
  bool keep_ties = false;
  // For "int8": the file that `crema calibrate` wrote for these weights.
  std::string calibration = {};
};

}  // namespace crema
