#include "layers/ssd/prior_selection.h"

#include <climits>
#include <cmath>

#include "layers/ssd/matching.h"

namespace crema {
namespace {

bool IsInImage(float coordinate) { return coordinate >= 0 && coordinate <= 1; }

bool Suppresses(const PriorSelection::Settings& settings) {
  return settings.has_nms_param() && settings.nms_param().nms_threshold() > 0;
}

}  // namespace

bool PriorSelection::NeedsOffsets(const Settings& settings) {
  return !settings.use_prior_for_matching() || settings.mining_type() == Settings::HARD_EXAMPLE ||
         (Suppresses(settings) && !settings.use_prior_for_nms());
}

PriorSelection::PriorSelection(const Settings& settings, const Priors& priors, const float* offsets,
                               std::span<const GroundTruth> objects, std::span<int32_t> labels)
    : settings_(settings),
      priors_(priors),
      offsets_(offsets),
      labels_(labels),
      coder_{settings.code_type(), settings.encode_variance_in_target()},
      has_objects_(!objects.empty()) {
  // Every prior starts as background. Only with the LOGISTIC loss can the background's label lie
  // outside the classes.
  std::ranges::fill(labels, std::min(settings.background_label_id(), settings.num_classes()));
  if (settings.share_location() || settings.use_prior_for_matching()) {
    Match(objects, 0);
    return;
  }
  // Each class has predictions of its own, which are matched with its own objects.
  std::map<int, std::vector<GroundTruth>> by_class;
  for (const GroundTruth& object : objects) by_class[object.label].push_back(object);
  for (const auto& [label, own] : by_class) Match(own, label);
}

int64_t PriorSelection::SlotOf(int64_t prior, int label) const {
  return settings_.share_location() ? prior : prior * settings_.num_classes() + label;
}

Box PriorSelection::Predicted(int64_t prior, int label) const {
  return coder_.Decode(offsets_ + 4 * SlotOf(prior, label), priors_, prior);
}

bool PriorSelection::IsIgnored(int64_t prior) const {
  return settings_.ignore_cross_boundary_bbox() &&
         !std::ranges::all_of(priors_.boxes[prior].corners(), IsInImage);
}

void PriorSelection::Match(std::span<const GroundTruth> objects, int location_class) {
  std::vector<Box> boxes = priors_.boxes, truths;
  for (int64_t p = 0; p < priors_.count(); ++p) {
    if (!settings_.use_prior_for_matching()) boxes[p] = Predicted(p, location_class);
    if (IsIgnored(p)) boxes[p] = {};  // An empty box overlaps nothing.
  }
  truths.reserve(objects.size());
  for (const GroundTruth& object : objects) truths.push_back(object.box);
  const bool only_pairs = settings_.match_type() == Settings::BIPARTITE;
  Matching matching(boxes, truths, only_pairs ? INFINITY : settings_.overlap_threshold());
  for (int64_t p = 0; p < priors_.count(); ++p) {
    if (matching.truth[p] == Matching::kNone) continue;
    const GroundTruth& object = objects[matching.truth[p]];
    labels_[p] = object.label;
    positives_.push_back({p, SlotOf(p, object.label), TargetsOf(object, p, boxes[p])});
  }
  best_overlaps_ = std::move(matching.best_overlap);
}

OffsetTargets PriorSelection::TargetsOf(const GroundTruth& object, int64_t prior,
                                        const Box& matched) const {
  OffsetTargets offsets{coder_.Encode(object.box, priors_, prior)};
  for (int i = 0; i < 4; ++i) {
    offsets.weights[i] = coder_.omits_variances ? 1 / priors_.variances[prior][i] : 1;
    if (settings_.bp_inside() && !IsInImage(matched.corners()[i])) offsets.weights[i] = 0;
  }
  return offsets;
}

void PriorSelection::Mine(std::span<const float> confidence_losses) {
  const bool only_negatives = settings_.mining_type() == Settings::MAX_NEGATIVE;
  std::vector<float> losses(confidence_losses.begin(), confidence_losses.end());
  std::vector<bool> is_chosen(priors_.count());
  const LocationLoss location_loss{settings_.loc_loss_type() == Settings::SMOOTH_L1};
  for (const auto& [prior, slot, wanted] : positives_) {
    is_chosen[prior] = only_negatives;
    for (int i = 0; i < 4 && !only_negatives; ++i)
      losses[prior] +=
          location_loss(wanted.weights[i] * (offsets_[4 * slot + i] - wanted.targets[i]));
  }

  // A candidate's label is the number of its prior. A loss that is not a number ranks first, so
  // that the solver sees it.
  std::vector<ScoredBox> candidates;
  for (int p = 0; p < priors_.count() && has_objects_; ++p) {
    if (is_chosen[p] || IsIgnored(p)) continue;
    if (only_negatives && best_overlaps_[p] >= settings_.neg_overlap()) continue;
    candidates.push_back({priors_.boxes[p], std::isnan(losses[p]) ? INFINITY : losses[p], p});
  }
  const float negatives = static_cast<float>(positives_.size()) * settings_.neg_pos_ratio();
  const size_t wanted = only_negatives ? static_cast<size_t>(negatives) : settings_.sample_size();
  if (Suppresses(settings_)) {
    const auto& nms = settings_.nms_param();
    KeepBest(candidates, nms.has_top_k() && nms.top_k() >= 0 ? nms.top_k() : INT_MAX);
    for (ScoredBox& each : candidates) {
      if (!settings_.use_prior_for_nms()) each.box = Predicted(each.label, 0);
    }
    candidates = Suppression{nms.nms_threshold()}.Apply(candidates, wanted);
  } else if (wanted < candidates.size()) {
    const auto rank = [](const ScoredBox& each) { return std::pair(-each.score, each.label); };
    std::ranges::nth_element(candidates, candidates.begin() + static_cast<int64_t>(wanted), {},
                             rank);
    candidates.resize(wanted);
  }

  for (const ScoredBox& each : candidates) is_chosen[each.label] = true;
  for (int64_t p = 0; p < priors_.count(); ++p) {
    if (!is_chosen[p]) labels_[p] = kNotChosen;
  }
  std::erase_if(positives_, [&](const Positive& each) { return !is_chosen[each.prior]; });
}

}  // namespace crema
