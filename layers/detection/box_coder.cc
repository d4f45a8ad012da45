#include "layers/detection/box_coder.h"

#include <cmath>

#include "core/check.h"
#include "ops/host_values.h"

namespace crema {

int64_t Priors::Count(const Shape& shape) {
  Require(shape.num_axes() >= 3 && shape[1] == 2 && shape.count(2) % 4 == 0,
          "the priors need the shape (1, 2, 4·boxes), not ", shape);
  return shape.count(2) / 4;
}

Priors::Priors(Device& device, const Tensor& tensor)
    : boxes(Count(tensor.shape)), variances(boxes.size()) {
  const std::vector<float> values = DownloadFloats(device, tensor);
  for (int64_t i = 0; i < count(); ++i) {
    boxes[i] = {values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]};
    std::copy_n(&values[4 * (count() + i)], 4, variances[i].begin());
  }
}

void RequirePerPrior(std::span<const Shape> bottoms, int bottom, int64_t values, const char* noun) {
  constexpr std::array kOrdinals = {"first", "second", "third", "fourth", "fifth"};
  const int64_t priors = Priors::Count(bottoms[2]);
  const Shape& shape = bottoms[bottom];
  Require(shape.num_axes() > 0 && shape[0] == bottoms[0][0] && shape.count(1) == priors * values,
          priors, " priors need ", priors * values, ' ', noun, " for each image, but the ",
          kOrdinals.at(bottom), " bottom is ", shape);
}

Box BoxCoder::Decode(const float* offsets, const Priors& priors, int64_t index) const {
  const Box& prior = priors.boxes[index];
  std::array<float, 4> d;
  for (int i = 0; i < 4; ++i)
    d[i] = omits_variances ? offsets[i] : offsets[i] * priors.variances[index][i];
  const bool is_relative = type != proto::PriorBoxParameter::CORNER;
  const float width = is_relative ? prior.width() : 1, height = is_relative ? prior.height() : 1;
  if (type != proto::PriorBoxParameter::CENTER_SIZE) {
    return {prior.left + d[0] * width, prior.top + d[1] * height, prior.right + d[2] * width,
            prior.bottom + d[3] * height};
  }
  return Box::Centred(prior.centre_x() + d[0] * width, prior.centre_y() + d[1] * height,
                      width * std::exp(d[2]), height * std::exp(d[3]));
}

std::array<float, 4> BoxCoder::Encode(const Box& box, const Priors& priors, int64_t index) const {
  const Box& prior = priors.boxes[index];
  const bool is_relative = type != proto::PriorBoxParameter::CORNER;
  const float width = is_relative ? prior.width() : 1, height = is_relative ? prior.height() : 1;
  std::array d = {(box.left - prior.left) / width, (box.top - prior.top) / height,
                  (box.right - prior.right) / width, (box.bottom - prior.bottom) / height};
  if (type == proto::PriorBoxParameter::CENTER_SIZE) {
    d = {(box.centre_x() - prior.centre_x()) / width, (box.centre_y() - prior.centre_y()) / height,
         std::log(box.width() / width), std::log(box.height() / height)};
  }
  for (int i = 0; i < 4 && !omits_variances; ++i) d[i] /= priors.variances[index][i];
  return d;
}

}  // namespace crema
