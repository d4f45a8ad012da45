#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/normalization/softmax.h"
#include "layers/normalization/softmax_kernel.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = e^x / Σ e^x, along one axis.
class SoftmaxLayer final : public SimpleLayer {
 public:
  explicit SoftmaxLayer(const LayerConfig& config)
      : axis_(config.Get<proto::SoftmaxParameter>().axis()) {
    config.RequireOneToOne();
    // The caffe-windows fork reads normalize_type only in SoftmaxWithLoss.
    if (config.Get<proto::SoftmaxParameter>().has_normalize_type())
      config.WarnIgnored("normalize_type");
  }

  Purpose purpose() const override { return Purpose::kGivesProbabilities; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    bottoms[0].Axis(axis_);
    return {{bottoms[0]}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone};
  }

  void Forward(const Frame& f) const override {
    TakeSoftmax(f.device, RowsOf(f.tops[0].shape), f.bottoms[0], f.tops[0].data);
  }

  void Backward(const Frame& f) const override {
    const AxisRows rows = RowsOf(f.tops[0].shape);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 SoftmaxBackward<T>{rows, f.tops[0].as<T>(), f.top_diffs[0].as<T>(),
                                    f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  AxisRows RowsOf(const Shape& shape) const { return AxisRows::Along(shape, shape.Axis(axis_)); }

  int axis_;
};

}  // namespace

void RegisterSoftmaxLayer(LayerRegistry& registry) { registry.Add<SoftmaxLayer>("Softmax"); }

}  // namespace crema
