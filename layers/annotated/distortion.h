#pragma once

#include "io/images/bitmap.h"
#include "layers/annotated/draws.h"
#include "proto/data.pb.h"

namespace crema {

// Applies distort_param: random changes of brightness, contrast, saturation, hue and the order of
// the channels. Each is rounded to bytes, as in OpenCV. A grey image has only the first two.
class Distortion {
 public:
  explicit Distortion(const proto::DistortionParameter& settings);

  void Apply(Bitmap& image, Draws& draws) const;

 private:
  proto::DistortionParameter settings_;
};

}  // namespace crema
