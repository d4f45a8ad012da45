#pragma once

#include <vector>

#include "layers/annotated/crop_sampler.h"
#include "layers/annotated/distortion.h"
#include "layers/annotated/fitting.h"
#include "layers/data/mean.h"
#include "layers/data/transformer_kernel.h"

namespace crema {

struct AnnotatedImage {
  Bitmap image;
  std::vector<GroundTruth> objects;
};

// The final crop and mirroring, which the device needs to subtract the mean and flip the image.
struct Cropping {
  Shape whole;  // The image's shape before the crop.
  Sample sample;
};

// All that AnnotatedData does to an image on the host, with its boxes: distort, expand, sample,
// resize and crop. It never changes, so threads share it.
class Augmentation {
 public:
  explicit Augmentation(const LayerConfig& config);

  // Returns the index of the resize_param that a batch uses. It is drawn anew every ten batches.
  int ChooseSize(uint64_t batch, const Random& random) const;

  // Augments `annotated` in place, with resize_param number `size`. If the device is to mirror the
  // image, the boxes come out already mirrored.
  Cropping Apply(AnnotatedImage& annotated, int size, const Random& random) const;

 private:
  // A rectangle in an image's pixels, which may reach outside it.
  struct Window {
    int64_t top, left, height, width;
  };

  void Expand(Window& window, std::vector<GroundTruth>& objects, Draws& draws) const;
  Bitmap Distorted(Bitmap image, const Window& window, Draws& draws) const;
  Cropping CropAndMirror(AnnotatedImage& annotated, Draws& draws) const;
  // Keeps the objects that are visible in `window` and meet emit_constraint, and rewrites their
  // boxes in fractions of the window.
  void Emit(std::vector<GroundTruth>& objects, const Box& window) const;

  proto::TransformationParameter settings_;
  bool training_;
  Distortion distortion_;
  CropSampler sampler_;
  std::vector<Fitting> fittings_;
  CropSize crop_;
};

}  // namespace crema
