#include <cfloat>

#include "graph/layer_registry.h"
#include "layers/classification/weighted_softmax.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// loss = -Σ alpha·(1 - p)^gamma·log p / divisor, with p = softmax(x)[label]
std::unique_ptr<Layer> MakeFocalLoss(const LayerConfig& config) {
  const auto& s = config.Get<proto::FocalLossParameter>();
  RequireField(s.type() == proto::FocalLossParameter::ORIGIN, "type",
               "LINEAR is from a fork, and crema does not implement it");
  return MakeWeightedSoftmaxLoss(config, s.axis(), FieldInRange("alpha", s.alpha(), 0, FLT_MAX),
                                 FieldInRange("gamma", s.gamma(), 0, FLT_MAX));
}

}  // namespace

void RegisterFocalLossLayer(LayerRegistry& registry) { registry.Add("FocalLoss", MakeFocalLoss); }

}  // namespace crema
