// The labels that YOLO's losses read. Each image has rows of (class, centre x, centre y, width,
// height), and then rows of zeros. Unlike SSD's, its classes have no background, and count from 0.
#pragma once

#include <span>
#include <vector>

#include "core/check.h"
#include "layers/ssd/ground_truth.h"

namespace crema {

struct YoloLabels {
  static constexpr int64_t kMaxObjects = 300, kRow = 5;

  static Shape ShapeFor(int64_t images) { return {images, 1, kMaxObjects, kRow}; }

  // Adds one image's rows.
  static void Append(std::span<const GroundTruth> objects, std::vector<float>& rows) {
    const size_t end = rows.size() + kMaxObjects * kRow;
    for (const auto& [box, label, instance, is_difficult] : objects) {
      rows.insert(rows.end(), {static_cast<float>(label) - 1, box.centre_x(), box.centre_y(),
                               box.width(), box.height()});
    }
    rows.resize(end);
  }

  struct Object {
    int label;
    float x, y, width, height;
    Box box() const { return Box::Centred(x, y, width, height); }
  };

  // Returns one image's objects.
  static std::vector<Object> Read(std::span<const float> rows, int64_t classes) {
    std::vector<Object> objects;
    for (size_t first = 0; first < rows.size() && rows[first + 1] != 0; first += kRow) {
      const float* row = &rows[first];
      Require(row[0] >= 0 && row[0] < static_cast<float>(classes), "an object has the class ",
              row[0], ", counted from 0, but num_class is ", classes);
      Require(std::all_of(row + 1, row + kRow, [](float v) { return v > 0 && v <= 1; }),
              "an object's centre and size must be fractions of the image, above 0");
      objects.push_back({static_cast<int>(row[0]), row[1], row[2], row[3], row[4]});
    }
    return objects;
  }
};

}  // namespace crema
