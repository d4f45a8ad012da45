#include "backend/pooling.h"
#include "graph/layer_registry.h"
#include "layers/vision/window_settings.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

using Settings = proto::PoolingParameter;

// y = the maximum or the average of each window, channel by channel.
class PoolingLayer final : public Layer {
 public:
  explicit PoolingLayer(const LayerConfig& config)
      : settings_(config.Get<Settings>()), window_(WindowSettings::From(settings_)) {
    config.RequireOneToOne();
    RequireField(settings_.pool() != Settings::STOCHASTIC, "pool", "STOCHASTIC is not implemented");
    if (settings_.global_pooling()) {
      RequireField(!window_.kernel.given(), "global_pooling", "cannot stand beside a kernel size");
    } else {
      RequireField(window_.kernel.given(), "kernel_size", "is missing");
    }
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const Window window = WindowOver(x);
    return {{AppendAxes(x.Slice(0, 2), window, x.rank() - 2, &WindowAxis::output)}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kChannelsLast, Types::kAny, Reads::kNone, Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    const Tensor& x = f.bottoms[0];
    const PoolMethod method =
        settings_.pool() == Settings::MAX ? PoolMethod::kMax : PoolMethod::kAverage;
    op_ = PreparePooling(
        f.device,
        {x.shape[0], x.shape[1], WindowOver(x.shape), {x.dtype, x.layout}, method, f.backward});
  }

  void Forward(const Frame& f) override { op_->Forward(f.bottoms[0].data, f.tops[0].data); }
  void Backward(const Frame& f) override { op_->Backward(f.top_diffs[0].data, f.bottom_diffs[0]); }
  std::string method() const override { return op_->name(); }

 private:
  Window WindowOver(const Shape& x) const {
    Require(x.rank() > 2, "the bottom needs a spatial axis after its batch and channels, but is ",
            x);
    const Rounding rounding =
        settings_.round_mode() == Settings::CEIL ? Rounding::kUp : Rounding::kDown;
    const Window window = window_.Over(x.Slice(2, x.rank()), rounding);
    for (const WindowAxis& axis : {window.depth, window.height, window.width}) {
      RequireField(!settings_.global_pooling() || (axis.pad == 0 && axis.stride == 1),
                   "global_pooling", "takes no pad and no stride");
      RequireField(axis.pad < axis.span(), "pad", axis.pad, " must be below the kernel's size, ",
                   axis.span());
    }
    return window;
  }

  Settings settings_;
  WindowSettings window_;
  std::unique_ptr<PoolingOp> op_;
};

}  // namespace

void RegisterPoolingLayer(LayerRegistry& registry) { registry.Add<PoolingLayer>("Pooling"); }

}  // namespace crema
