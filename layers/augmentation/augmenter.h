#pragma once

#include <optional>

#include "core/random.h"
#include "core/shape.h"
#include "graph/layer_config.h"
#include "layers/augmentation/augmenter_kernel.h"

namespace crema {
namespace proto {
class TransformationParameter;
}

// Reads transform_param's max_shift, random_erasing and mixup_alpha, and makes the random choices
// of the last two. Outside training it checks the settings, and is then off.
class Augmenter {
 public:
  // `batch` is the shape of the cropped images.
  Augmenter(const LayerConfig& config, const proto::TransformationParameter& settings,
            const Shape& batch);

  bool is_on() const { return max_shift_ > 0 || erasing_ || mixes(); }
  bool mixes() const { return mixup_alpha_ > 0; }
  int max_shift() const { return max_shift_; }

  // Chooses the erasing and the mixup for image number `index` of a batch. The shift is chosen with
  // the crop, in Transformer::Pack.
  Variation Choose(const Shape& batch, int64_t index, const Random& random) const;

 private:
  struct Erasing {
    double probability, min_area, max_area, max_aspect_ratio;
  };

  ErasedRectangle ChooseErased(int64_t height, int64_t width, const Random& random) const;

  int max_shift_ = 0;
  std::optional<Erasing> erasing_;
  double mixup_alpha_ = 0;
};

}  // namespace crema
