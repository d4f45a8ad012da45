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
  // Returns the epilogue of a chain with a heavy head. The head's bias is its first map.
  static StageList EpilogueOf(const Chain& chain, bool has_bias);

  bool empty() const { return groups_.empty(); }
  // Returns the index of the bottom that the first stage adds, if any.
  std::optional<int> first_addend() const { return empty() ? std::nullopt : groups_[0].addend; }
  bool first_has_gate() const { return !empty() && groups_[0].gate; }
  // Records the first stage's bias, residual and ReLU in `spec`, if libraries can fuse that stage.
  void DescribeFirst(ConvolutionSpec& spec) const;

  // Returns the stages, pointed at this frame's operands, for values with `channels` channels. The
  // result is valid until the next call.
  Stages Bind(const Frame& frame, int64_t channels);

 private:
  struct Group {
    std::vector<Link> affines;
    std::optional<int> gate, addend, slopes;  // Indices of two bottoms and of PReLU's weight.
    std::shared_ptr<const Activation> activation;
    std::string folded_name, slopes_name;
  };

  static void BindAffines(const Group& group, const Frame& frame, int64_t channels,
                          PointwiseStage& stage);

  std::vector<Group> groups_;
  std::vector<PointwiseStage> stages_;
};

// These copy the settings and the weights of a Normalize, ScaleChannels or ShiftChannels link. They
// leave other fields alone, so a normalization and its Scale can fill in one struct.
void AddSettingsOf(const Link& link, NormalizationSpec& spec);
void AddWeightsOf(const Link& link, const Frame& frame, NormalizationWeights& weights);

}  // namespace crema
