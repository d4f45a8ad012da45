// SSD's prior boxes, and the offsets that lead from a prior to another box.
#pragma once

#include <span>

#include "backend/device.h"
#include "layers/detection/boxes.h"
#include "proto/detection.pb.h"

namespace crema {

// A host copy of a PriorBox layer's top.
struct Priors {
  // Checks the top's shape, and returns the number of priors.
  static int64_t Count(const Shape& shape);
  // Downloads the priors, and so waits for the device.
  Priors(Device& device, const Tensor& tensor);

  int64_t count() const { return std::ssize(boxes); }

  std::vector<Box> boxes;
  std::vector<std::array<float, 4>> variances;
};

// Checks that bottoms[bottom] has `values` values for each image and prior. The priors are
// bottoms[2], and `noun` names the values in the error message.
void RequirePerPrior(std::span<const Shape> bottoms, int bottom, int64_t values, const char* noun);

struct BoxCoder {
  proto::PriorBoxParameter::CodeType type;
  bool omits_variances;  // If false, offsets are in units of the prior's variances.

  Box Decode(const float* offsets, const Priors& priors, int64_t index) const;
  // The inverse of Decode. Neither `box` nor the prior may be empty.
  std::array<float, 4> Encode(const Box& box, const Priors& priors, int64_t index) const;
};

}  // namespace crema
