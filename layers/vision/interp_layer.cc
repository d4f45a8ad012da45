#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/vision/interp_kernel.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Resizes each image bilinearly, with the corners aligned.
class InterpLayer final : public SimpleLayer {
 public:
  explicit InterpLayer(const LayerConfig& config)
      : settings_(config.Get<proto::InterpParameter>()) {
    const int bottoms = settings_.use_blob_size() ? 2 : 1;
    config.RequireBottoms(bottoms, bottoms);
    config.RequireTops(1, 1);
    constexpr int kMaxSetting = 1 << 20;
    FieldInRange("pad_beg", settings_.pad_beg(), -kMaxSetting, 0);
    FieldInRange("pad_end", settings_.pad_end(), -kMaxSetting, 0);
    FieldInRange("zoom_factor", settings_.zoom_factor(), 1, kMaxSetting);
    FieldInRange("shrink_factor", settings_.shrink_factor(), 1, kMaxSetting);
    // A single factor overrides a height and width, but those override a pair of factors.
    has_size_ = settings_.has_height() && settings_.has_width() &&
                settings_.has_zoom_factor() == settings_.has_shrink_factor();
    if (settings_.use_blob_size()) {
      RequireField(!settings_.has_height() && !settings_.has_width() &&
                       !settings_.has_zoom_factor() && !settings_.has_shrink_factor(),
                   "use_blob_size", "cannot stand beside a size or a factor");
    } else if (has_size_) {
      FieldInRange("height", settings_.height(), 1, kMaxSetting);
      FieldInRange("width", settings_.width(), 1, kMaxSetting);
      if (settings_.has_zoom_factor()) config.WarnIgnored("zoom_factor");
    } else {
      RequireField(settings_.has_zoom_factor() || settings_.has_shrink_factor(), "interp_param",
                   "needs height and width, zoom_factor or shrink_factor");
      if (settings_.has_height() || settings_.has_width())
        config.WarnIgnored(settings_.has_height() ? "height" : "width");
    }
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    for (const Shape& each : bottoms)
      Require(each.num_axes() == 4, "the bottom needs four axes, but is ", each);
    return {
        {{x[0], x[1], AxisOf(x, bottoms.back(), 2).output, AxisOf(x, bottoms.back(), 3).output}}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {Layouts::kAny, Types::kReal, Reads::kNone, Reads::kNone, /*differentiable_bottoms=*/1};
  }

  void Forward(const Frame& f) const override {
    Run(f, /*backward=*/false, f.bottoms[0], f.tops[0], f.tops[0]);
  }
  void Backward(const Frame& f) const override {
    Run(f, /*backward=*/true, f.top_diffs[0], f.bottoms[0], f.bottom_diffs[0]);
  }

 private:
  // `like` is the last bottom, which gives the output's size with use_blob_size.
  InterpAxis AxisOf(const Shape& x, const Shape& like, int axis) const {
    const int64_t size = x[axis] + settings_.pad_beg() + settings_.pad_end();
    RequireField(size > 0, "pad_beg", "and pad_end crop away all of a side of ", x[axis]);
    const int64_t scaled = (size - 1) / settings_.shrink_factor() * settings_.zoom_factor() + 1;
    const int64_t given = axis == 2 ? settings_.height() : settings_.width();
    const int64_t output = settings_.use_blob_size() ? like[axis] : has_size_ ? given : scaled;
    return {x[axis], output, -settings_.pad_beg(), size};
  }

  void Run(const Frame& f, bool backward, const Tensor& from, const Tensor& like,
           Destination to) const {
    const Shape &x = f.bottoms[0].shape, &last = f.bottoms.back().shape;
    VisitReal(from.dtype, [&]<class T>() {
      ForEach(f.device, like.count(),
              Interpolate<T>{AxisOf(x, last, 2), AxisOf(x, last, 3), backward, from.maps(),
                             like.maps(), from.as<T>(), to.as<T>()},
              /*cost=*/16);
    });
  }

  proto::InterpParameter settings_;
  bool has_size_;
};

}  // namespace

void RegisterInterpLayer(LayerRegistry& registry) { registry.Add<InterpLayer>("Interp"); }

}  // namespace crema
