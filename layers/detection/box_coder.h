// SSD's prior boxes, and the offsets that lead from a prior to another box.
#pragma once

#include <span>

#include "backend/device.h"
#include "layers/detection/boxes.h"
#include "proto/detection.pb.h"

namespace crema {

// What PriorBox gives.
struct Priors {
  // Checks the shape.
  static int64_t Count(const Shape& shape);
  // It waits for the device.
  Priors(Device& device, const Tensor& tensor);

  int64_t count() const { return std::ssize(boxes); }

  std::vector<Box> boxes;
  std::vector<std::array<float, 4>> variances;
};

// Of bottoms whose third is the priors, checks that one has that many values for each image and
// prior.
void RequirePerPrior(std::span<const Shape> bottoms, int bottom, int64_t values, const char* noun);

struct BoxCoder {
  proto::PriorBoxParameter::CodeType type;
  bool omits_variances;  // Otherwise offsets are in units of the prior's variances.

  Box Decode(const float* offsets, const Priors& priors, int64_t index) const;
  // The inverse. Neither box may be empty.
  std::array<float, 4> Encode(const Box& box, const Priors& priors, int64_t index) const;
};

}  // namespace crema
