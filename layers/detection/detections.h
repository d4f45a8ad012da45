// The top of a detector's last layer. A row is (image, class, score, left, top, right, bottom).
#pragma once

#include "layers/detection/boxes.h"
#include "layers/detection/host_layer.h"

namespace crema {

inline constexpr int64_t kDetectionRow = 7;

inline Shape DetectionsShape(int64_t rows) { return {1, 1, rows, kDetectionRow}; }

// Builds the top from each image's boxes. If the whole batch has none, each image gets one row that
// is -1 after the image's number.
inline HostLayer::Top DetectionsTop(const std::vector<std::vector<ScoredBox>>& found) {
  std::vector<float> rows;
  for (size_t image = 0; image < found.size(); ++image) {
    for (const auto& [box, score, label] : found[image]) {
      rows.insert(rows.end(),
                  {float(image), float(label), score, box.left, box.top, box.right, box.bottom});
    }
  }
  for (size_t image = rows.empty() ? 0 : found.size(); image < found.size(); ++image)
    rows.insert(rows.end(), {float(image), -1, -1, -1, -1, -1, -1});
  return {DetectionsShape(std::ssize(rows) / kDetectionRow), rows};
}

}  // namespace crema
