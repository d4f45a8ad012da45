// Reads a .caffemodel a layer at a time, so that only one layer's values are in memory.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/files.h"
#include "proto/weights.pb.h"

namespace crema {

class WeightsReader {
 public:
  using Layer = proto::WeightsFile::Layer;

  // A pipe can be read only once, so its bytes are kept in memory.
  static WeightsReader Open(const std::string& path);
  // Reads from bytes in memory. Errors call them `name`.
  static WeightsReader OfBytes(std::string bytes, std::string name);

  // Visits each layer, with V0 and V1 layers converted to the current format. Throws on reaching a
  // damaged part of the file.
  void ForEachLayer(const std::function<void(Layer&)>& visit) const;

 private:
  WeightsReader() = default;

  std::string name_;
  std::optional<File> file_;
  std::string bytes_;  // The contents, if `file_` is not set.
  size_t size_ = 0;    // Excludes MyCaffe's trailer, if there is one.
};

}  // namespace crema
