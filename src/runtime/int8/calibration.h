#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/quantization.h"

namespace crema {

// What one set of weights needs to run in int8. See proto/calibration.proto.
struct Calibration {
  struct Layer {
    std::string weights;
    bool is_int8 = false;
    std::vector<float> input_means;
    std::string where;  // The entry's file and line.
  };
  // The blob's name, and that of the layer that writes it.
  using BlobKey = std::pair<std::string, std::string>;

  static Calibration Read(const std::string& path);
  // Writes the whole file, or nothing.
  void Write(const std::string& path) const;

  std::string file;
  std::map<BlobKey, Quantization> blobs;
  std::map<std::string, Layer> layers;
};

}  // namespace crema
