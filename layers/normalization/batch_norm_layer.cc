#include "graph/chain_layer.h"
#include "graph/layer_registry.h"
#include "layers/engine.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = (x - mean) / sqrt(variance + eps), for each channel. The blobs are the running sums of the
// mean and the variance, and the correction that both are divided by (backend/normalization.h).
class BatchNormLayer final : public ChainLayer {
 public:
  explicit BatchNormLayer(const LayerConfig& config) {
    config.RequireOneToOne();
    const auto& settings = config.Get<proto::BatchNormParameter>();
    const float eps = settings.eps(), decay = settings.moving_average_fraction();
    RequireField(eps >= 0, "eps", "must not be negative, but is ", eps);
    RequireField(decay >= 0 && decay <= 1, "moving_average_fraction", "must be from 0 to 1, not ",
                 decay);
    const bool global =
        settings.has_use_global_stats() ? settings.use_global_stats() : !config.training();
    const role::Normalize normalize{global ? Statistics::kGlobal : Statistics::kBatch, eps, decay,
                                    EngineOf(settings.engine())};
    RunAs({.normalize = normalize}, normalize);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const WeightSpec sums{{x.rank() > 1 ? x[1] : 1}, Filler(), /*learned=*/false};
    return {{x}, {sums, sums, {{1}, Filler(), /*learned=*/false}}};
  }
};

}  // namespace

void RegisterBatchNormLayer(LayerRegistry& registry) { registry.Add<BatchNormLayer>("BatchNorm"); }

}  // namespace crema
