#pragma once

#include "layers/data/mean.h"
#include "layers/segmentation/listed_samples.h"

namespace crema {

// An image with a label for each pixel. Whatever moves the one moves the other.
struct LabelledImage {
  // Throws unless the two have one size. Without classes, every pixel has `fill`.
  LabelledImage(Bitmap pixels, std::optional<Bitmap> classes, float fill = 0);

  // The labels are not blended: each pixel takes its nearest neighbour's.
  void Resize(int64_t height, int64_t width);

  // (image - mean)·scale and the labels. Past the image they are 0 and `outside`.
  std::vector<SampleArray> Cut(const Cutout& cutout, const Mean& mean, float scale,
                               float outside = 0) const;

  Bitmap image;
  std::optional<Bitmap> labels;
  float fill;
};

}  // namespace crema
