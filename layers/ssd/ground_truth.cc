#include "layers/ssd/ground_truth.h"

#include <cmath>

#include "core/check.h"
#include "ops/host_values.h"

namespace crema {

int ReadIndex(float value, const char* noun) {
  Require(value >= -1 && value <= 0x1p24f, "cannot use ", value, " as the number of ", noun);
  return static_cast<int>(value);
}

void GroundTruth::RequireShape(const Shape& labels) {
  Require(labels.num_axes() > 0 && labels[labels.num_axes() - 1] == kRow,
          "the labels need the shape (1, 1, objects, 8), as AnnotatedData gives, not ", labels);
}

std::map<int, std::vector<GroundTruth>> GroundTruth::Read(Device& device, const Tensor& labels) {
  const std::vector<float> values = DownloadFloats(device, labels);
  std::map<int, std::vector<GroundTruth>> objects;
  for (size_t first = 0; first < values.size(); first += kRow) {
    const float* row = &values[first];
    const int image = ReadIndex(row[0], "an image");
    if (image < 0) continue;
    Require(std::isfinite(row[3] + row[4] + row[5] + row[6]), "image ", image,
            " of the batch has a box that is not finite");
    objects[image].push_back({.box = {row[3], row[4], row[5], row[6]},
                              .label = ReadIndex(row[1], "a class"),
                              .is_difficult = row[7] != 0});
  }
  return objects;
}

void GroundTruth::RequireClass(int64_t classes, int64_t background) const {
  Require(label != background, "an object has the class ", label, ", which is background_label_id");
  Require(label >= 0 && label < classes, "an object has the class ", label, ", but num_classes is ",
          classes, ", which counts the background too");
}

}  // namespace crema
