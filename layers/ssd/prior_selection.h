// Chooses which priors of an image MultiBoxLoss trains, and their targets. It runs on the host.
#pragma once

#include <span>
#include <vector>

#include "layers/detection/box_coder.h"
#include "layers/ssd/ground_truth.h"
#include "layers/ssd/multibox_loss_kernel.h"

namespace crema {

class PriorSelection {
 public:
  using Settings = proto::MultiBoxLossParameter;

  struct Positive {
    int64_t prior;
    int64_t slot;  // Its predicted offsets begin at 4·slot among the image's.
    OffsetTargets offsets;
  };

  // Whether the selection reads the predicted offsets.
  static bool NeedsOffsets(const Settings& settings);

  // Matches priors with objects. `labels` gets each prior's class, and must outlive the selection,
  // as the settings, the priors and the offsets must.
  PriorSelection(const Settings& settings, const Priors& priors, const float* offsets,
                 std::span<const GroundTruth> objects, std::span<int32_t> labels);

  // Keeps the examples with the largest losses, and marks the other priors as not chosen.
  void Mine(std::span<const float> confidence_losses);

  const std::vector<Positive>& positives() const { return positives_; }

 private:
  void Match(std::span<const GroundTruth> objects, int location_class);
  int64_t SlotOf(int64_t prior, int label) const;
  Box Predicted(int64_t prior, int label) const;
  bool IsIgnored(int64_t prior) const;
  OffsetTargets TargetsOf(const GroundTruth& object, int64_t prior, const Box& matched) const;

  const Settings& settings_;
  const Priors& priors_;
  const float* offsets_;
  std::span<int32_t> labels_;
  BoxCoder coder_;
  bool has_objects_;
  std::vector<Positive> positives_;
  std::vector<float> best_overlaps_;
};

}  // namespace crema
