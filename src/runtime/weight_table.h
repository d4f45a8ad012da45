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
  WeightTable(const Context& context, std::vector<Weight>& weights)
      : context_(context), weights_(weights) {}

  // Returns the place in the table of each of the layer's blobs.
  std::vector<int> Add(int layer, const proto::LayerParameter& settings,
                       const std::vector<WeightSpec>& specs);

 private:
  struct Named {
    int id;
    // What the layers that share it have said so far.
    std::optional<float> lr_mult, decay_mult;
  };

  int Create(int layer, const WeightSpec& spec);
  int Share(int layer, const proto::ParamSpec& param, const WeightSpec& spec);

  const Context& context_;
  std::vector<Weight>& weights_;
  std::map<std::string, Named> named_;
};

}  // namespace crema
