#include "layers/annotated/crop_sampler.h"

#include <cfloat>
#include <cmath>

#include "core/check.h"

namespace crema {
namespace {

constexpr uint32_t kMaxTrials = 100000;

// The bounds on one measure of how a crop and an object overlap.
struct Bounds {
  enum Measure { kJaccard, kSampleCoverage, kObjectCoverage };

  bool Hold(const Box& crop, const Box& object) const {
    const float shared = Intersection(crop, object).Area();
    const float value = measure == kJaccard ? Overlap(crop, object)
                        : shared > 0 ? shared / (measure == kSampleCoverage ? crop : object).Area()
                                     : 0;
    return value >= least && value <= most;
  }

  Measure measure;
  float least, most;
};

std::vector<Bounds> BoundsOf(const proto::SampleConstraint& c) {
  std::vector<Bounds> given;
  const auto add = [&](Bounds bounds, bool has_least, bool has_most) {
    if (!has_most) bounds.most = INFINITY;
    if (has_least || has_most) given.push_back(bounds);
  };
  add({Bounds::kJaccard, c.min_jaccard_overlap(), c.max_jaccard_overlap()},
      c.has_min_jaccard_overlap(), c.has_max_jaccard_overlap());
  add({Bounds::kSampleCoverage, c.min_sample_coverage(), c.max_sample_coverage()},
      c.has_min_sample_coverage(), c.has_max_sample_coverage());
  add({Bounds::kObjectCoverage, c.min_object_coverage(), c.max_object_coverage()},
      c.has_min_object_coverage(), c.has_max_object_coverage());
  return given;
}

Box PlacedAnywhere(float width, float height, Draws& draws) {
  const float left = draws.Between(0, 1 - width), top = draws.Between(0, 1 - height);
  return {left, top, left + width, top + height};
}

// The aspect ratio is clamped so that the crop fits.
Box DrawCrop(const proto::Sampler& sampler, Draws& draws) {
  const float scale = draws.Between(sampler.min_scale(), sampler.max_scale());
  const float ratio = draws.Between(sampler.min_aspect_ratio(), sampler.max_aspect_ratio());
  const float stretch = std::clamp(std::sqrt(ratio), scale, 1 / scale);
  return PlacedAnywhere(scale * stretch, scale / stretch, draws);
}

}  // namespace

CropSampler::CropSampler(const LayerConfig& config)
    : settings_(config.Get<proto::AnnotatedDataParameter>()) {
  FieldInRange("yolo_data_jitter", settings_.yolo_data_jitter(), 0, 1);
  for (const proto::BatchSampler& each : settings_.batch_sampler()) {
    const proto::Sampler& s = each.sampler();
    FieldInRange("max_trials", each.max_trials(), 0, kMaxTrials);
    FieldInRange("max_scale", s.max_scale(), FLT_EPSILON, 1);
    FieldInRange("min_scale", s.min_scale(), FLT_EPSILON, s.max_scale());
    FieldInRange("max_aspect_ratio", s.max_aspect_ratio(), FLT_EPSILON, FLT_MAX);
    FieldInRange("min_aspect_ratio", s.min_aspect_ratio(), FLT_EPSILON, s.max_aspect_ratio());
    const proto::SampleConstraint& limits = each.sample_constraint();
    FieldInRange("min_jaccard_overlap", limits.min_jaccard_overlap(), 0, 1);
    FieldInRange("min_sample_coverage", limits.min_sample_coverage(), 0, 1);
    FieldInRange("min_object_coverage", limits.min_object_coverage(), 0, 1);
    if (BoundsOf(limits).size() > 1) {
      config.Warn("sample_constraint",
                  "bounds several measures, but as in SSD only the first of jaccard_overlap, "
                  "sample_coverage and object_coverage counts");
    }
  }
}

std::optional<Box> CropSampler::Draw(std::span<const GroundTruth> objects, bool keeps_aspect,
                                     Draws& draws) const {
  if (settings_.batch_sampler().empty()) return Jitter(keeps_aspect, draws);
  std::vector<Box> hits;
  for (const proto::BatchSampler& each : settings_.batch_sampler()) {
    if (!each.use_original_image()) continue;
    const std::vector<Bounds> bounds = BoundsOf(each.sample_constraint());
    const size_t most = hits.size() + (each.has_max_sample() ? each.max_sample() : kMaxTrials);
    for (uint32_t trial = 0; trial < each.max_trials() && hits.size() < most; ++trial) {
      const Box crop = DrawCrop(each.sampler(), draws);
      const auto suits = [&](const GroundTruth& object) {
        return bounds[0].Hold(crop, object.box);
      };
      if (bounds.empty() || std::ranges::any_of(objects, suits)) hits.push_back(crop);
    }
  }
  if (hits.empty()) return {};
  return hits[draws.Below(std::ssize(hits))];
}

std::optional<Box> CropSampler::Jitter(bool keeps_aspect, Draws& draws) const {
  const float choice = draws.Between(0, 1), jitter = settings_.yolo_data_jitter();
  if (settings_.yolo_data_type() != 1 || jitter == 0 || choice < 0.2f) return {};
  const float least = 1 - (choice < 0.4f ? jitter / 2 : jitter);
  const float width = draws.Between(least, 1);
  return PlacedAnywhere(width, keeps_aspect ? width : draws.Between(least, 1), draws);
}

}  // namespace crema
