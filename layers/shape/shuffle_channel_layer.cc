#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// With n channels in each group, channel i·n + j goes to channel j·group + i.
class ShuffleChannelLayer final : public RearrangingLayer {
 public:
  explicit ShuffleChannelLayer(const LayerConfig& config)
      : groups_(FieldInRange("group", config.Get<proto::ShuffleChannelParameter>().group(), 1,
                             INT_MAX)) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
    RequireField(x[1] % groups_ == 0, "group", groups_, " does not divide the bottom's ", x[1],
                 " channels");
    return {{x}};
  }

 private:
  Views Match(const Tensor& bottom, const Tensor& top) const override {
    return {View(bottom).Split(1, groups_).Permute(std::array{0, 2, 1}),
            View(top).Split(1, top.shape[1] / groups_)};
  }

  int64_t groups_;
};

}  // namespace

void RegisterShuffleChannelLayer(LayerRegistry& registry) {
  registry.Add<ShuffleChannelLayer>("ShuffleChannel");
}

}  // namespace crema
