#pragma once

#include <string>
#include <vector>

#include "core/shape.h"
#include "graph/layer_config.h"

namespace crema {
namespace proto {
class TransformationParameter;
}

// The size that transform_param crops to. Both sides are 0 if it does not crop.
struct CropSize {
  explicit CropSize(const proto::TransformationParameter& settings);

  int64_t height, width;
};

// What transform_param subtracts: an image from a file, or a value for each channel.
struct Mean {
  Mean(const LayerConfig& config, const proto::TransformationParameter& settings, int64_t channels);

  std::string file;
  Shape shape;  // The mean image's shape, or (channels, 0, 0) for mean_value.
  std::vector<float> values;
};

}  // namespace crema
