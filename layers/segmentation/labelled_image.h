#pragma once

#include "layers/data/mean.h"
#include "layers/segmentation/listed_samples.h"

namespace crema {

// An image with a label for each pixel. Resizing, cropping and mirroring apply to both alike.
struct LabelledImage {
  // Throws if the two bitmaps differ in size. Without `classes`, every pixel's label is `fill`.
  LabelledImage(Bitmap pixels, std::optional<Bitmap> classes, float fill = 0);

  // The labels are not blended: each pixel takes its nearest neighbour's.
  void Resize(int64_t height, int64_t width);

  // Returns the cutout of (image - mean)·scale, and that of the labels. Past the image's edge, the
  // first is 0 and the second is `outside`.
  std::vector<SampleArray> Cut(const Cutout& cutout, const Mean& mean, float scale,
                               float outside = 0) const;

  Bitmap image;
  std::optional<Bitmap> labels;
  float fill;
};

}  // namespace crema
