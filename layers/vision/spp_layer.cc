
#include "graph/layer_registry.h"
#include "layers/vision/pooler.h"
#include "layers/vision/window_settings.h"
#include "ops/copy.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Spatial pyramid pooling. Level i pools the image into 2^i × 2^i bins, and the top has the levels
// flattened, one after another.
class SppLayer final : public Layer {
 public:
  explicit SppLayer(const LayerConfig& config)
      : height_(FieldInRange("pyramid_height", config.Get<proto::SPPParameter>().pyramid_height(),
                             1, 16)),
        kind_(Pooler::KindOf(config.Get<proto::SPPParameter>(), config.training())) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() == 4, "the bottom needs four axes, but is ", x);
    if (height_ == 1) return {{{x[0], x[1], 1, 1}}};
    int64_t bins = 0;
    for (uint32_t level = 0; level < height_; ++level) bins += WindowOf(x, level).outputs();
    return {{{x[0], x[1] * bins}}};
  }

  void Prepare(const Frame& f) override {
    const Tensor& x = f.bottoms[0];
    const Tensor y{nullptr, {x.shape[0], f.tops[0].shape.count(1)}, x.dtype};
    levels_.clear();
    int64_t first = 0;
    for (uint32_t i = 0; i < height_; ++i) {
      const PoolingSpec spec{.batch = x.shape[0],
                             .channels = x.shape[1],
                             .window = WindowOf(x.shape, i),
                             .format = {x.dtype},
                             .backward = f.backward};
      const int64_t length = spec.channels * spec.window.outputs();
      levels_.push_back({Pooler(f.device, spec, kind_), View(y).Narrow(1, first, length)});
      levels_.back().pooled.Resize(f.device, {nullptr, {spec.batch, length}, x.dtype});
      first += length;
    }
    if (f.backward) level_diff_.Resize(f.device, y);
  }

  void Forward(const Frame& f) override {
    for (auto& [pooler, place, pooled] : levels_) {
      pooler.Forward(f, f.bottoms[0].data, pooled.data);
      Copy(f.device, pooled.data, View(pooled), f.tops[0], place);
    }
  }

  void Backward(const Frame& f) override {
    Destination dx = f.bottom_diffs[0];
    for (auto& [pooler, place, pooled] : levels_) {
      Copy(f.device, f.top_diffs[0].data, place, level_diff_, View(pooled));
      pooler.Backward(f, f.bottoms[0].data, pooled.data, level_diff_.data, dx);
      dx.accumulate = true;
    }
  }

 private:
  struct Level {
    Pooler pooler;
    View place;  // In the top.
    Spare pooled;
  };

  // Caffe's: the padding makes the bins cover the image, and the usual rounding then applies.
  static Window WindowOf(const Shape& x, uint32_t level) {
    const int64_t bins = int64_t{1} << level;
    std::vector<uint32_t> kernel, pad;
    for (const int64_t side : {x[2], x[3]}) {
      kernel.push_back(DivideUp(side, bins));
      pad.push_back((kernel.back() * bins - side + 1) / 2);
      RequireField(pad.back() < kernel.back(), "pyramid_height", "asks for ", bins,
                   " bins across a side of ", side, ", and some would be empty");
    }
    const WindowSettings settings{
        {"kernel_size", kernel, 1}, {"stride", kernel, 1}, {"pad", pad, 0}};
    return settings.Over(x.Slice(2, 4), Rounding::kUp);
  }

  uint32_t height_;
  Pooler::Kind kind_;
  std::vector<Level> levels_;
  Spare level_diff_;
};

}  // namespace

void RegisterSppLayer(LayerRegistry& registry) { registry.Add<SppLayer>("SPP"); }

}  // namespace crema
