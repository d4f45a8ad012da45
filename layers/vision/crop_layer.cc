#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/vision.pb.h"

namespace crema {
namespace {

// Cuts `axis` and all later axes of the first bottom to the sizes of the second, from the offsets.
class CropLayer final : public RearrangingLayer {
 public:
  explicit CropLayer(const LayerConfig& config) : settings_(config.Get<proto::CropParameter>()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &wanted = bottoms[1];
    Require(x.num_axes() == wanted.num_axes(), "its bottoms differ in their number of axes: ", x,
            " and ", wanted);
    const int first = x.Axis(settings_.axis()), offsets = settings_.offset_size();
    RequireField(offsets <= 1 || offsets == x.num_axes() - first, "offset", "has ", offsets,
                 " values, but ", x.num_axes() - first, " axes are cropped");
    for (int axis = first; axis < x.num_axes(); ++axis) {
      RequireField(Offset(axis - first) + wanted[axis] <= x[axis], "offset", Offset(axis - first),
                   " leaves no room for ", wanted[axis], " in axis ", axis, " of ", x);
    }
    return {{x.Slice(0, first).Append(wanted.Slice(first, x.num_axes()))}};
  }

 private:
  int64_t Offset(int index) const {
    const auto& offsets = settings_.offset();
    return offsets.empty() ? 0 : offsets[index % offsets.size()];
  }

  Views Match(const Tensor& bottom, const Tensor& top) const override {
    View kept(bottom);
    const int first = bottom.shape.Axis(settings_.axis());
    for (int axis = first; axis < top.shape.num_axes(); ++axis) {
      kept.Narrow(axis, Offset(axis - first), top.shape[axis]);
    }
    return {kept, View(top)};
  }

  proto::CropParameter settings_;
};

}  // namespace

void RegisterCropLayer(LayerRegistry& registry) { registry.Add<CropLayer>("Crop"); }

}  // namespace crema
