#pragma once

#include <vector>

#include "core/shape.h"
#include "proto/detection.pb.h"

namespace crema {

// SSD's default boxes. Several are centred on each cell of a feature map, in fractions of the
// image.
class PriorBoxes {
 public:
  explicit PriorBoxes(proto::PriorBoxParameter settings);

  // The top has two rows: the boxes' corners, and their variances.
  Shape ShapeFor(const Shape& map, const Shape& image) const;
  std::vector<float> ValuesFor(const Shape& map, const Shape& image) const;

 private:
  struct Size {
    float width, height;
  };

  proto::PriorBoxParameter settings_;
  std::vector<Size> sizes_;  // The sizes of one cell's boxes.
};

}  // namespace crema
