#include "onnx/export/preparation.h"

namespace crema::onnx {

Name PrepareImages(OperatorWriter& w, const Name& images, const ImagePreparation& preparation,
                   const Shape& input, bool resizes) {
  const int64_t channels = input[1], height = preparation.height, width = preparation.width;
  Name x = w.Transposed(w.AsFloats(images), {0, 3, 1, 2});
  if (resizes) {
    // The resized pixels are rounded to whole numbers, as they were in training.
    const Name size = w.Joined({w.Sizes(x, 0, 1), w.Ints({channels, height, width})});
    x = w.Op("Floor", {w.Affine(w.Resized(x, "", size, {{"mode", "linear"}}), 1, 0.5)});
  }
  if (preparation.is_rgb && channels >= 3) {
    Integers order = Range(0, channels);
    std::swap(order[0], order[2]);
    x = w.Op("Gather", {x, w.Ints(order)}, {{"axis", 1}});
  }
  const bool is_image = std::ssize(preparation.mean) > channels;
  x = w.Sub(x,
            w.Floats({1, channels, is_image ? height : 1, is_image ? width : 1}, preparation.mean));
  if (height != input[2] || width != input[3]) {
    const int64_t top = (height - input[2]) / 2, left = (width - input[3]) / 2;
    x = w.Sliced(x, {2, 3}, {top, left}, {top + input[2], left + input[3]});
  }
  return w.Affine(x, preparation.scale, 0);
}

}  // namespace crema::onnx
