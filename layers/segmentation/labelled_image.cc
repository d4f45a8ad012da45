#include "layers/segmentation/labelled_image.h"

namespace crema {

LabelledImage::LabelledImage(Bitmap pixels, std::optional<Bitmap> classes, float fill)
    : image(std::move(pixels)), labels(std::move(classes)), fill(fill) {
  if (!labels) return;
  Require(labels->height == image.height && labels->width == image.width, "the image is ",
          image.height, " by ", image.width, ", but its labels are ", labels->height, " by ",
          labels->width);
}

void LabelledImage::Resize(int64_t height, int64_t width) {
  image = image.Resized(height, width);
  if (!labels) return;
  Bitmap nearest(1, height, width);
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* from = labels->row(y * labels->height / height);
    for (int64_t x = 0; x < width; ++x) nearest.row(y)[x] = from[x * labels->width / width];
  }
  labels = std::move(nearest);
}

std::vector<SampleArray> LabelledImage::Cut(const Cutout& cutout, const Mean& mean, float scale,
                                            float outside) const {
  SampleArray data{{image.channels, cutout.height, cutout.width}}, truth{data.shape.With(0, 1)};
  const bool is_image = !mean.file.empty();
  RequireField(!is_image || mean.shape == data.shape, "mean_file", mean.file, " has shape ",
               mean.shape, ", but the cropped image has ", data.shape);
  for (int64_t c = 0; c < image.channels; ++c)
    cutout.Append(
        image, c,
        [&](float pixel, int64_t) {
          return (pixel - mean.values[is_image ? data.values.size() : c]) * scale;
        },
        data.values);
  cutout.Append(
      labels ? *labels : image, 0, [&](float label, int64_t) { return labels ? label : fill; },
      truth.values, outside);
  return {std::move(data), std::move(truth)};
}

}  // namespace crema
