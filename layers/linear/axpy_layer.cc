#include "graph/layer_registry.h"
#include "layers/linear/axpy_kernel.h"
#include "ops/channels.h"
#include "ops/copy.h"

namespace crema {
namespace {

// top = a·x + y, where a has a value for each image and channel.
class AxpyLayer final : public SimpleLayer {
 public:
  explicit AxpyLayer(const LayerConfig& config) {
    config.RequireBottoms(3, 3);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &a = bottoms[0], &x = bottoms[1];
    Require(x == bottoms[2], "its last two bottoms differ in shape: ", x, " and ", bottoms[2]);
    Require(
        x.num_axes() > 1 && a.num_axes() > 1 && a.Slice(0, 2) == x.Slice(0, 2) && a.count(2) == 1,
        "the first bottom needs one value for each image and channel of ", x, ", but is ", a);
    return {{x}};
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    return {.layouts = bottoms[1].num_axes() > 2 ? Layouts::kAny : Layouts::kNchw,
            .backward_tops = Reads::kNone,
            .role = role::Gate{.values = 1, .gate = 0, .addend = 2}};
  }

  void Forward(const Frame& f) const override {
    MapChannels(f.device, MultiplyAdd{}, ChannelsSpanning(f.tops[0], 0, 2), f.tops[0],
                f.bottoms[0].data, f.bottoms[1], f.bottoms[2]);
  }

  void Backward(const Frame& f) const override {
    const Tensor& dtop = f.top_diffs[0];
    const Channels channels = ChannelsSpanning(dtop, 0, 2);
    SumScaleGradient(f.device, channels, f.bottom_diffs[0], dtop, f.bottoms[1]);
    if (f.bottom_diffs[1]) Scale(f.device, channels, f.bottom_diffs[1], f.bottoms[0].data, dtop);
    Copy(f.device, dtop, f.bottom_diffs[2]);
  }
};

}  // namespace

void RegisterAxpyLayer(LayerRegistry& registry) { registry.Add<AxpyLayer>("Axpy"); }

}  // namespace crema
