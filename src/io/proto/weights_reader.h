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

  // A pipe can be read only once, so its bytes are kept.
  static WeightsReader Open(const std::string& path);
  // Errors call the bytes `name`.
  static WeightsReader OfBytes(std::string bytes, std::string name);

  // Layers of the two older formats come in the current one. Throws where the file is damaged.
  void ForEachLayer(const std::function<void(Layer&)>& visit) const;

 private:
  WeightsReader() = default;

  std::string name_;
  std::optional<File> file_;
  std::string bytes_;  // Unless there is a file.
  size_t size_ = 0;    // Without any trailer.
};

}  // namespace crema
