#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// YOLO's reorganisation, which is not space-to-depth. With the bottom's (C, H, W) and q = C/s², its
// memory is read as V (q, H·s, W·s), and the top's is written as O (C, H, W):
//   O[t·q + c, j, i] = V[c, j·s + t div s, i·s + t mod s]
// `reverse` reads the bottom as O, and writes V.
class ReorgLayer final : public RearrangingLayer {
 public:
  explicit ReorgLayer(const LayerConfig& config)
      : stride_(FieldInRange("stride", config.Get<proto::ReorgParameter>().stride(), 1, 1 << 10)),
        reverses_(config.Get<proto::ReorgParameter>().reverse()) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int64_t s = stride_;
    Require(x.num_axes() == 4, "the bottom needs four axes, but is ", x);
    RequireField(x[1] % (s * s) == 0 && (reverses_ || (x[2] % s == 0 && x[3] % s == 0)), "stride",
                 s, " does not divide the bottom, which is ", x);
    if (reverses_) return {{{x[0], x[1] / (s * s), x[2] * s, x[3] * s}}};
    return {{{x[0], x[1] * s * s, x[2] / s, x[3] / s}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kNchw, Types::kAny, Reads::kNone, Reads::kNone};
  }

 private:
  Views Match(const Tensor& bottom, const Tensor& /*top*/) const override {
    const Shape& x = bottom.shape;
    const int64_t s = stride_, q = x[1] / (s * s);
    const View o({nullptr, {x[0], s, s, q, x[2], x[3]}, bottom.dtype});
    const View v = View({nullptr, {x[0], q, x[2], s, x[3], s}, bottom.dtype})
                       .Permute(std::array{0, 3, 5, 1, 2, 4});
    return reverses_ ? Views{o, v} : Views{v, o};
  }

  int64_t stride_;
  bool reverses_;
};

}  // namespace

void RegisterReorgLayer(LayerRegistry& registry) { registry.Add<ReorgLayer>("Reorg"); }

}  // namespace crema
