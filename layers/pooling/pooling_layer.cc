#include <cmath>

#include "graph/layer_registry.h"
#include "layers/pooling/pooler.h"
#include "layers/vision/images.h"
#include "layers/vision/window_settings.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

using Settings = proto::PoolingParameter;
using Kind = Pooler::Kind;

class Pooling final : public Operation {
 public:
  explicit Pooling(Pooler pooler) : pooler_(std::move(pooler)) {}

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    if (!pooler_.takes_notes() || f.tops.size() == 2) return {};
    return {Workspace::Like(f.tops[0])};
  }

  void Forward(const Frame& f) override {
    pooler_.Forward(f, f.bottoms[0].data, f.tops[0].data, Notes(f));
  }

  void Backward(const Frame& f) override {
    pooler_.Backward(f, f.bottoms[0].data, f.tops[0].data, f.top_diffs[0].data, f.bottom_diffs[0],
                     Notes(f));
  }

  std::string method() const override { return pooler_.name(); }

 private:
  // The pooler's notes go in the second top (the mask) if there is one, and else in the workspace.
  static void* Notes(const Frame& f) {
    if (f.tops.size() == 2) return f.tops[1].data;
    return f.workspaces.empty() ? nullptr : f.workspaces[0].data;
  }

  Pooler pooler_;
};

// y = the maximum, the average, a random pick or the p-norm of each window, channel by channel.
class PoolingLayer final : public Layer {
 public:
  explicit PoolingLayer(const LayerConfig& config)
      : settings_(config.Get<Settings>()),
        window_(WindowSettings::From(settings_)),
        kind_(Pooler::KindOf(settings_, config.training())) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, kind_ == Kind::kMax ? 2 : 1);
    if (config.tops() == 2) kind_ = Kind::kMaxWithMask;
    if (kind_ == Kind::kAverage && !settings_.avg_include_pad()) kind_ = Kind::kAverageInside;
    if (settings_.global_pooling()) {
      RequireField(!window_.kernel.given(), "global_pooling", "cannot stand beside a kernel size");
    } else {
      RequireField(window_.kernel.given(), "kernel_size", "is missing");
    }
    RequireField(settings_.p() > 0 && std::isfinite(settings_.p()), "p", "must be positive, not ",
                 settings_.p());
    if (settings_.has_p() && kind_ != Kind::kNorm) config.WarnIgnored("p");
    const bool rounds_up = settings_.round_mode() == Settings::CEIL;
    RequireField(!settings_.has_ceil_mode() || !settings_.has_round_mode() ||
                     settings_.ceil_mode() == rounds_up,
                 "ceil_mode", "contradicts round_mode");
    rounding_ = rounds_up && settings_.ceil_mode() ? Rounding::kUp : Rounding::kDown;
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Images images = ImagesOf(bottoms[0]);
    const Shape y = images.With(images.channels(), WindowOver(images), &WindowAxis::output);
    return {std::vector(kind_ == Kind::kMaxWithMask ? 2 : 1, y)};
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    Traits traits = Pooler::TraitsOf(kind_);
    traits.shows_ties = kind_ == Kind::kMaxWithMask;
    if (!ImagesOf(bottoms[0]).has_usual_axes()) {
      traits.layouts = Layouts::kNchw;
      traits.takes_strides = false;
    } else if (kind_ == Kind::kMax || kind_ == Kind::kAverage) {
      traits.role = role::Pool{[this](const Tensor& x) { return Geometry(x); }};
    }
    return traits;
  }

  std::unique_ptr<Operation> Prepare(const Frame& f) const override {
    PoolingSpec spec = Geometry(f.bottoms[0]);
    spec.backward = f.backward;
    spec.x_stride = f.bottoms[0].pixel_stride;
    spec.y_stride = f.tops[0].pixel_stride;
    return std::make_unique<Pooling>(Pooler(f.device, spec, kind_, settings_.p()));
  }

 private:
  PoolingSpec Geometry(const Tensor& x) const {
    const Images images = ImagesOf(x.shape);
    return {images.batch(), images.channels(), WindowOver(images), images.FormatOf(x),
            kind_ == Kind::kMax ? PoolMethod::kMax : PoolMethod::kAverage};
  }

  Images ImagesOf(const Shape& x) const {
    Require(x.num_axes() > 2,
            "the bottom needs a spatial axis beside its batch and channels, but is ", x);
    return {x, 1, settings_.data_format() == proto::NHWC};
  }

  Window WindowOver(const Images& images) const {
    const Window window = window_.Over(images.size(), rounding_);
    for (const WindowAxis& axis : {window.depth, window.height, window.width}) {
      RequireField(
          !settings_.global_pooling() || (axis.pad + axis.pad_end == 0 && axis.stride == 1),
          "global_pooling", "takes no pad and no stride");
      for (const auto& [field, pad] : {std::pair{"pad", axis.pad}, {"pad_end", axis.pad_end}}) {
        RequireField(pad < axis.span(), field, pad, " must be below the kernel's size, ",
                     axis.span());
      }
    }
    return window;
  }

  Settings settings_;
  WindowSettings window_;
  Kind kind_;
  Rounding rounding_;
};

}  // namespace

void RegisterPoolingLayer(LayerRegistry& registry) { registry.Add<PoolingLayer>("Pooling"); }

}  // namespace crema
