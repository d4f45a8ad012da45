#include "layers/augmentation/augmenter.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "core/check.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

constexpr int kErasingAttempts = 10;

// Returns min(λ, 1 - λ) for a λ from Beta(alpha, alpha). That λ is (1 + t/√(2·alpha + t²))/2 for a
// t from Student's distribution with 2·alpha degrees of freedom, which has a polar form:
// t² = 2·alpha·(u^(-1/alpha) - 1)·cos²(2πv), for uniform u and v. So no draw is rejected.
float DrawSmallerShare(double alpha, const Random& random) {
  const double u = 1.0 - random.Uniform(0);
  const double cosine = std::cos(2 * std::numbers::pi * random.Uniform(1));
  const double ratio = std::expm1(-std::log(u) / alpha) * cosine * cosine;  // t²/(2·alpha)
  return static_cast<float>((1 - 1 / std::sqrt(1 + 1 / std::max(ratio, DBL_MIN))) / 2);
}

// Warns of augmentation settings on a layer that is never in the TRAIN phase. A layer that serves
// both phases gets no warning, because it is expected to augment only in training.
void WarnIfNeverTrained(const LayerConfig& config, const proto::TransformationParameter& settings) {
  const auto& rules = config.message().include();
  const auto leaves_out_training = [](const proto::NetStateRule& rule) {
    return rule.has_phase() && rule.phase() != proto::TRAIN;
  };
  if (rules.empty() || !std::ranges::all_of(rules, leaves_out_training)) return;
  for (const auto& [field, is_set] : {std::pair{"max_shift", settings.max_shift() > 0},
                                      {"random_erasing", settings.has_random_erasing()},
                                      {"mixup_alpha", settings.mixup_alpha() > 0}}) {
    if (is_set) config.Warn(field, "has no effect outside the TRAIN phase");
  }
}

}  // namespace

Augmenter::Augmenter(const LayerConfig& config, const proto::TransformationParameter& settings,
                     const Shape& batch) {
  const proto::RandomErasingParameter& given = settings.random_erasing();
  const Erasing erasing{FieldInRange("prob", given.prob(), 0, 1),
                        FieldInRange("min_area", given.min_area(), 0, 1),
                        FieldInRange("max_area", given.max_area(), 0, 1),
                        FieldInRange("max_aspect_ratio", given.max_aspect_ratio(), 1, FLT_MAX)};
  RequireField(erasing.min_area <= erasing.max_area, "random_erasing", "has a min_area of ",
               erasing.min_area, ", which is above its max_area of ", erasing.max_area);
  FieldInRange("mixup_alpha", settings.mixup_alpha(), 0, FLT_MAX);
  if (!config.training()) {
    WarnIfNeverTrained(config, settings);
    return;
  }

  const int64_t side = std::min(batch[2], batch[3]);
  RequireField(settings.max_shift() == 0 || settings.max_shift() < side, "max_shift",
               "must be less than the sides of the images, which are ", batch[2], " by ", batch[3]);
  RequireField(!settings.has_random_erasing() || side > 1, "random_erasing",
               "needs images of at least 2 by 2, but these are ", batch[2], " by ", batch[3]);
  RequireField(settings.mixup_alpha() == 0 || batch[0] > 1, "mixup_alpha",
               "mixes the images of a batch, so batch_size must be at least 2");
  max_shift_ = static_cast<int>(settings.max_shift());
  if (settings.has_random_erasing()) erasing_ = erasing;
  mixup_alpha_ = settings.mixup_alpha();
}

Variation Augmenter::Choose(const Shape& batch, int64_t index, const Random& random) const {
  Variation variation;
  if (erasing_ && random.Uniform(0) < erasing_->probability)
    variation.erased = ChooseErased(batch[2], batch[3], random.Fork(1));
  if (mixes()) {
    variation.other = static_cast<int>((index + 1 + random.Bits(2) % (batch[0] - 1)) % batch[0]);
    variation.share = DrawSmallerShare(mixup_alpha_, random.Fork(3));
  }
  return variation;
}

// The area is uniform, and so is the logarithm of the aspect ratio. A rectangle must be smaller
// than the image both ways, and nothing is erased if no attempt gives one.
ErasedRectangle Augmenter::ChooseErased(int64_t height, int64_t width, const Random& random) const {
  for (int attempt = 0; attempt < kErasingAttempts; ++attempt) {
    const Random own = random.Fork(attempt);
    const double area = static_cast<double>(height * width) *
                        std::lerp(erasing_->min_area, erasing_->max_area, double{own.Uniform(0)});
    const double aspect = std::pow(erasing_->max_aspect_ratio, 2.0 * own.Uniform(1) - 1);
    const double rows = std::round(std::sqrt(area * aspect));
    const double columns = std::round(std::sqrt(area / aspect));
    if (rows >= static_cast<double>(height) || columns >= static_cast<double>(width)) continue;
    ErasedRectangle erased{.height = static_cast<int>(rows), .width = static_cast<int>(columns)};
    erased.top = static_cast<int>(own.Bits(2) % (height - erased.height + 1));
    erased.left = static_cast<int>(own.Bits(3) % (width - erased.width + 1));
    return erased;
  }
  return {};
}

}  // namespace crema
