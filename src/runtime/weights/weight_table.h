#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/model.h"

namespace crema {
namespace proto {
class ParamSpec;
}

// Creates, fills and shares the weights of a model while it is being built.
class WeightTable {
 public:
  // With a `lender`, the blobs are that model's. Without `fills`, they are left unallocated.
  WeightTable(const Context& context, std::vector<Weight>& weights, const Model* lender, bool fills)
      : context_(context), weights_(weights), lender_(lender), fills_(fills && !lender) {}

  // Creates or shares the layer's weight blobs, and returns the index of each in the table.
  std::vector<int> Add(const Node& node, const proto::LayerParameter& settings,
                       const std::vector<WeightSpec>& specs);

 private:
  struct Named {
    int id;
    // The multipliers that the layers sharing this blob have given so far.
    std::optional<float> lr_mult, decay_mult;
  };

  int Create(int layer, const WeightSpec& spec);
  int Share(int layer, const proto::ParamSpec& param, const WeightSpec& spec);

  const Context& context_;
  std::vector<Weight>& weights_;
  const Model* lender_;
  bool fills_;
  std::map<std::string, Named> named_;
};

}  // namespace crema
