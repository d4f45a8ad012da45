#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "graph/view_layer.h"
#include "layers/activation/dropout_kernel.h"
#include "ops/arithmetic_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

// In TRAIN, y = 0 with probability dropout_ratio, and else x / (1 - dropout_ratio). In TEST, y = x.
// Without scale_train, both are 1 - dropout_ratio times that.
// Backward draws the same numbers again, so no mask is stored.
class DropoutLayer final : public SimpleLayer {
 public:
  DropoutLayer(const proto::DropoutParameter& settings, bool drops)
      : ratio_(settings.dropout_ratio()), scales_up_(settings.scale_train()), drops_(drops) {}

  Signature Infer(std::span<const Shape> bottoms) const override { return {{bottoms[0]}}; }
  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Forward(const Frame& f) const override { Apply(f, f.bottoms[0], f.tops[0]); }
  void Backward(const Frame& f) const override { Apply(f, f.top_diffs[0], f.bottom_diffs[0]); }

 private:
  void Apply(const Frame& f, const Tensor& in, Destination out) const {
    if (!drops_) return Map(f.device, Times{1 - ratio_}, out, in);
    const FeatureMaps maps = in.maps();
    const int64_t positions = maps.layout == Layout::kChannelsLast ? maps.positions : 1;
    const int64_t length = maps.channels * maps.positions / positions;
    VisitType(in.dtype, [&]<class T>() {
      ForEachRow(f.device, maps.batch * positions, length,
                 Drop<T>{ratio_, scales_up_, f.run, length, positions, in.as<T>(), out.as<T>()});
    });
  }

  float ratio_;
  bool scales_up_, drops_;
};

// Dropout when it neither drops nor scales, as is usual in TEST.
class IdentityLayer final : public ViewLayer {
  Signature Infer(std::span<const Shape> bottoms) const override { return {{bottoms[0]}}; }
  Role role() const override { return role::Alias{}; }
};

std::unique_ptr<Layer> MakeDropout(const LayerConfig& config) {
  config.RequireOneToOne();
  const auto& settings = config.Get<proto::DropoutParameter>();
  RequireField(settings.dropout_ratio() >= 0 && settings.dropout_ratio() < 1, "dropout_ratio",
               "must be at least 0 and below 1, not ", settings.dropout_ratio());
  const bool drops = settings.sample_weights_test() || config.training();
  if (!drops && settings.scale_train()) return std::make_unique<IdentityLayer>();
  return std::make_unique<DropoutLayer>(settings, drops);
}

}  // namespace

void RegisterDropoutLayer(LayerRegistry& registry) { registry.Add("Dropout", MakeDropout); }

}  // namespace crema
