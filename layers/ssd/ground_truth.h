// The objects that images are annotated with, and the blob that holds those of a batch.
#pragma once

#include <map>
#include <vector>

#include "backend/device.h"
#include "layers/detection/boxes.h"

namespace crema {

struct GroundTruth {
  // A row is (image, class, instance, left, top, right, bottom, difficult). The image -1 is none.
  static constexpr int64_t kRow = 8;

  static void RequireShape(const Shape& labels);
  // The objects of each image that has any. It waits for the device.
  static std::map<int, std::vector<GroundTruth>> Read(Device& device, const Tensor& labels);

  // Throws unless its class is one of these, and not the background.
  void RequireClass(int64_t classes, int64_t background) const;

  Box box;  // In fractions of the image.
  int label = 0, instance = 0;
  bool is_difficult = false;
};

// A number of an image or a class, from a blob. It throws unless it is from -1 up.
int ReadIndex(float value, const char* noun);

}  // namespace crema
