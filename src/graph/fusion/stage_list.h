#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/pointwise.h"
#include "graph/fusion/chain.h"

namespace crema {

// A chain's per-element links, grouped into the stages that devices run. A stage takes any number
// of affine maps, which are folded into one, and then a gate, an addend and an activation, in
// order.
class StageList {
 public:
  // Folded weights are cached under `name`.
  StageList(std::span<const Link> links, const std::string& name);
  // The epilogue of a chain with a heavy head, which begins with the head's bias.
  static StageList EpilogueOf(const Chain& chain, bool has_bias);

  bool empty() const { return groups_.empty(); }
  // The bottom that the first stage adds.
  std::optional<int> first_addend() const { return empty() ? std::nullopt : groups_[0].addend; }
  bool first_has_gate() const { return !empty() && groups_[0].gate; }
  // Tells a convolution what its first stage will be, if that is of the kind that libraries fuse.
  void DescribeFirst(ConvolutionSpec& spec) const;

  // The stages with this frame's operands, for values with so many channels. They last until the
  // next call.
  Stages Bind(const Frame& frame, int64_t channels);

 private:
  struct Group {
    std::vector<Link> affines;
    std::optional<int> gate, addend, slopes;  // Two bottoms, and a weight.
    std::shared_ptr<const Activation> activation;
    std::string folded_name, slopes_name;
  };

  static void BindAffines(const Group& group, const Frame& frame, int64_t channels,
                          PointwiseStage& stage);

  std::vector<Group> groups_;
  std::vector<PointwiseStage> stages_;
};

// The settings and the weights of a Normalize, ScaleChannels or ShiftChannels link. They are added
// to what the arguments hold, so a normalization can be followed by its scale.
void AddSettingsOf(const Link& link, NormalizationSpec& spec);
void AddWeightsOf(const Link& link, const Frame& frame, NormalizationWeights& weights);

}  // namespace crema
