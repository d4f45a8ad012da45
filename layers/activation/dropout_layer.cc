#include "layers/activation/activation_layer.h"
#include "layers/activation/dropout_kernel.h"
#include "ops/arithmetic_kernel.h"
#include "proto/activation.pb.h"

namespace crema {
namespace {

// In TRAIN, y = 0 with probability dropout_ratio, and else x / (1 - dropout_ratio). In TEST, y = x.
// Without scale_train, both are 1 - dropout_ratio times that.
// Backward draws the same numbers again, so no mask is stored.
class DropoutLayer final : public MapLayer {
 public:
  explicit DropoutLayer(const LayerConfig& config)
      : MapLayer(config),
        ratio_(config.Get<proto::DropoutParameter>().dropout_ratio()),
        scales_up_(config.Get<proto::DropoutParameter>().scale_train()),
        drops_(config.Get<proto::DropoutParameter>().sample_weights_test() || config.training()) {
    RequireField(ratio_ >= 0 && ratio_ < 1, "dropout_ratio", "must be at least 0 and below 1, not ",
                 ratio_);
  }

  Traits traits(std::span<const Shape>) const override {
    return MapTraits(Reads::kNone, Reads::kNone);
  }

  void Forward(const Frame& f) override { Apply(f, f.bottoms[0], f.tops[0]); }
  void Backward(const Frame& f) override { Apply(f, f.top_diffs[0], f.bottom_diffs[0]); }

 private:
  void Apply(const Frame& f, const Tensor& in, Destination out) const {
    if (!drops_) return Map(f.device, Times{scales_up_ ? 1 : 1 - ratio_}, out, in);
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

}  // namespace

void RegisterDropoutLayer(LayerRegistry& registry) { registry.Add<DropoutLayer>("Dropout"); }

}  // namespace crema
