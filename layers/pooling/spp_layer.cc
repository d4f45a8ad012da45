#include "graph/layer_registry.h"
#include "layers/pooling/pooler.h"
#include "layers/vision/window_settings.h"
#include "ops/copy.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Returns one level's window by Caffe's rule: the padding makes the bins cover the image, and the
// output size is then rounded up as in any pooling.
Window WindowOf(const Shape& x, uint32_t level) {
  const int64_t bins = int64_t{1} << level;
  std::vector<uint32_t> kernel, pad;
  for (const int64_t side : {x[2], x[3]}) {
    kernel.push_back(DivideUp(side, bins));
    pad.push_back((kernel.back() * bins - side + 1) / 2);
    RequireField(pad.back() < kernel.back(), "pyramid_height", "asks for ", bins,
                 " bins across a side of ", side, ", and some would be empty");
  }
  const WindowSettings settings{{"kernel_size", kernel, 1}, {"stride", kernel, 1}, {"pad", pad, 0}};
  return settings.Over(x.Slice(2, 4), Rounding::kUp);
}

class Pyramid final : public Operation {
 public:
  Pyramid(const Frame& f, uint32_t height, Pooler::Kind kind) {
    const Tensor& x = f.bottoms[0];
    const Tensor y{nullptr, {x.shape[0], f.tops[0].shape.count(1)}, x.dtype};
    int64_t first = 0;
    for (uint32_t i = 0; i < height; ++i) {
      const PoolingSpec spec{.batch = x.shape[0],
                             .channels = x.shape[1],
                             .window = WindowOf(x.shape, i),
                             .format = {x.dtype},
                             .backward = f.backward};
      const int64_t length = spec.channels * spec.window.outputs();
      levels_.push_back(
          {Pooler(f.device, spec, kind), View(y).Narrow(1, first, length), {spec.batch, length}});
      first += length;
    }
  }

  // Each level has two workspaces, for its outputs and its pooler's notes. A last one holds the
  // gradient of each level's outputs in turn.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> workspaces;
    for (const Level& level : levels_) {
      workspaces.push_back({level.shape, f.tops[0].dtype});
      workspaces.push_back({level.pooler.takes_notes() ? level.shape : Shape{0}, f.tops[0].dtype});
    }
    workspaces.push_back(Workspace::Like(f.tops[0], Workspace::kBackward));
    return workspaces;
  }

  void Forward(const Frame& f) override {
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Tensor &pooled = f.workspaces[2 * i], &notes = f.workspaces[2 * i + 1];
      levels_[i].pooler.Forward(f, f.bottoms[0].data, pooled.data, notes.data);
      Copy(f.device, pooled.data, View(pooled), f.tops[0], levels_[i].place);
    }
  }

  void Backward(const Frame& f) override {
    Destination dx = f.bottom_diffs[0];
    const Tensor& diff = f.workspaces.back();
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Tensor &pooled = f.workspaces[2 * i], &notes = f.workspaces[2 * i + 1];
      Copy(f.device, f.top_diffs[0].data, levels_[i].place, diff, View(pooled));
      levels_[i].pooler.Backward(f, f.bottoms[0].data, pooled.data, diff.data, dx, notes.data);
      dx.accumulate = true;
    }
  }

 private:
  struct Level {
    Pooler pooler;
    View place;  // Where the level's outputs lie in the top.
    Shape shape;
  };
  std::vector<Level> levels_;
};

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

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    return std::make_unique<Pyramid>(f, height_, kind_);
  }

 private:
  uint32_t height_;
  Pooler::Kind kind_;
};

}  // namespace

void RegisterSppLayer(LayerRegistry& registry) { registry.Add<SppLayer>("SPP"); }

}  // namespace crema
