// A YOLO head is (images, anchors·(5 + classes), rows, columns). Each anchor's channels are x, y,
// width, height, objectness and the classes.
#pragma once

#include <google/protobuf/repeated_field.h>

#include <span>
#include <vector>

#include "core/shape.h"
#include "layers/detection/boxes.h"

namespace crema {

// An anchor's width and height, in cells.
struct Anchor {
  float width, height;

  // Reads the (width, height) pairs of `biases`, and divides them by `per_cell` to get cells.
  static std::vector<Anchor> FromBiases(const google::protobuf::RepeatedField<float>& biases,
                                        float per_cell = 1);
};

// One image's part of a head. A prediction is identified by the index of its kX value.
class YoloHead {
 public:
  enum Channel { kX, kY, kWidth, kHeight, kObjectness, kFirstClass };

  static void RequireShape(const Shape& head, int64_t anchors, int64_t classes);

  // `batch` must outlive it.
  YoloHead(std::span<const float> batch, const Shape& shape, int64_t image, int64_t classes)
      : rows(shape[2]),
        columns(shape[3]),
        classes(classes),
        values_(batch.subspan(image * shape.count(1), shape.count(1))) {}

  int64_t cells() const { return rows * columns; }
  int64_t Prediction(int64_t anchor, int64_t cell) const {
    return anchor * (kFirstClass + classes) * cells() + cell;
  }
  int64_t Index(int64_t prediction, int64_t channel) const {
    return prediction + channel * cells();
  }

  float Raw(int64_t prediction, int64_t channel) const {
    return values_[Index(prediction, channel)];
  }
  float Sigmoid(int64_t prediction, int64_t channel) const;
  std::vector<float> Softmax(int64_t prediction) const;  // Over the classes.

  // Returns a prediction's box, in fractions of the image.
  Box Decode(int64_t prediction, const Anchor& anchor) const;

  int64_t rows, columns, classes;

 private:
  std::span<const float> values_;
};

}  // namespace crema
