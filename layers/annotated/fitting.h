#pragma once

#include "io/images/bitmap.h"
#include "layers/annotated/draws.h"
#include "layers/detection/boxes.h"
#include "proto/data.pb.h"

namespace crema {

// Applies resize_param, which brings an image to the net's size.
class Fitting {
 public:
  using Settings = proto::ResizeParameter;

  explicit Fitting(const Settings& settings);

  const Settings& settings() const { return settings_; }

  // Returns where an image of this size lands, in fractions of the result and without rounding.
  Box Placement(int64_t height, int64_t width) const;
  Bitmap Apply(const Bitmap& image, Draws& draws) const;

 private:
  Bitmap Padded(const Bitmap& image) const;

  Settings settings_;
  int64_t height_, width_;
};

}  // namespace crema
