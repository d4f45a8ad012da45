#include "graph/layer_registry.h"
#include "layers/shape/rearranging_layer.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// Cuts crop_size[i] entries from each end of axis i.
class CropCenterLayer final : public RearrangingLayer {
 public:
  explicit CropCenterLayer(const LayerConfig& config) {
    config.RequireOneToOne();
    const auto& sizes = config.Get<proto::CropCenterParameter>().crop_size();
    margins_.assign(sizes.begin(), sizes.end());
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    Shape y = bottoms[0];
    RequireField(std::ssize(margins_) == y.num_axes(), "crop_size",
                 "must be given once for each axis of ", y);
    for (int axis = 0; axis < y.num_axes(); ++axis) {
      RequireField(margins_[axis] == 0 || 2 * margins_[axis] < y[axis], "crop_size", margins_[axis],
                   " leaves nothing of axis ", axis, " of ", bottoms[0]);
      y = y.With(axis, y[axis] - 2 * margins_[axis]);
    }
    return {{y}};
  }

 private:
  Views Match(const Tensor& bottom, const Tensor& top) const override {
    View kept(bottom);
    for (int axis = 0; axis < top.shape.num_axes(); ++axis)
      kept.Narrow(axis, margins_[axis], top.shape[axis]);
    return {kept, View(top)};
  }

  std::vector<int64_t> margins_;
};

}  // namespace

void RegisterCropCenterLayer(LayerRegistry& registry) {
  registry.Add<CropCenterLayer>("CropCenter");
}

}  // namespace crema
