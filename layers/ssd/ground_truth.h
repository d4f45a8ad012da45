// The objects that images are annotated with, and the blob that holds those of a batch.
#pragma once

#include <map>
#include <vector>

#include "backend/device.h"
#include "layers/detection/boxes.h"

namespace crema {

struct GroundTruth {
  // A row is (image, class, instance, left, top, right, bottom, difficult). A row whose image is -1
  // holds no object.
  static constexpr int64_t kRow = 8;

  static void RequireShape(const Shape& labels);
  // Returns the objects of each image that has any. This waits for the device.
  static std::map<int, std::vector<GroundTruth>> Read(Device& device, const Tensor& labels);

  // Throws unless `label` is in [0, classes), and is not the background.
  void RequireClass(int64_t classes, int64_t background) const;

  Box box;  // In fractions of the image.
  int label = 0, instance = 0;
  bool is_difficult = false;
};

// Converts a blob's value to an image's or a class's index. Throws unless it is from -1 to 2^24.
int ReadIndex(float value, const char* noun);

}  // namespace crema
