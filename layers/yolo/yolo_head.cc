#include "layers/yolo/yolo_head.h"

#include <cfloat>

#include "core/check.h"
#include "core/math.h"

namespace crema {

std::vector<Anchor> Anchor::FromBiases(const google::protobuf::RepeatedField<float>& biases,
                                       float per_cell) {
  RequireField(!biases.empty() && biases.size() % 2 == 0, "biases",
               "must be pairs of a width and a height, but is given ", biases.size(), " times");
  for (const float bias : biases) FieldInRange("biases", bias, FLT_EPSILON, FLT_MAX);
  std::vector<Anchor> anchors;
  for (int i = 0; i < biases.size(); i += 2)
    anchors.push_back({biases[i] / per_cell, biases[i + 1] / per_cell});
  return anchors;
}

void YoloHead::RequireShape(const Shape& head, int64_t anchors, int64_t classes) {
  Require(head.num_axes() == 4 && head[1] == anchors * (kFirstClass + classes), anchors,
          " anchors and ", classes, " classes need ", anchors * (kFirstClass + classes),
          " channels, but a bottom is ", head);
}

float YoloHead::Sigmoid(int64_t prediction, int64_t channel) const {
  return Logistic(Raw(prediction, channel));
}

std::vector<float> YoloHead::Softmax(int64_t prediction) const {
  std::vector<float> chances(classes);
  for (int64_t c = 0; c < classes; ++c) chances[c] = Raw(prediction, kFirstClass + c);
  const float largest = std::ranges::max(chances);
  float sum = 0;
  for (float& chance : chances) sum += chance = Exp(chance - largest);
  for (float& chance : chances) chance /= sum;
  return chances;
}

Box YoloHead::Decode(int64_t prediction, const Anchor& anchor) const {
  const int64_t row = prediction % cells() / columns, column = prediction % columns;
  const auto across = static_cast<float>(columns), down = static_cast<float>(rows);
  return Box::Centred((static_cast<float>(column) + Sigmoid(prediction, kX)) / across,
                      (static_cast<float>(row) + Sigmoid(prediction, kY)) / down,
                      Exp(Raw(prediction, kWidth)) * anchor.width / across,
                      Exp(Raw(prediction, kHeight)) * anchor.height / down);
}

}  // namespace crema
