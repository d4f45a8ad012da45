#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/normalization/softmax_kernel.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// y = e^x / Σ e^x, along one axis.
class SoftmaxLayer final : public Layer {
 public:
  explicit SoftmaxLayer(const LayerConfig& config)
      : axis_(config.Get<proto::SoftmaxParameter>().axis()) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    bottoms[0].Axis(axis_);
    return {{bottoms[0]}};
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    rows_ = AxisRows::Along(f.bottoms[0].shape, f.bottoms[0].shape.Axis(axis_));
  }

  void Forward(const Frame& f) override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 SoftmaxForward<T>{rows_, f.bottoms[0].as<T>(), f.tops[0].as<T>()});
    });
  }

  void Backward(const Frame& f) override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 SoftmaxBackward<T>{rows_, f.tops[0].as<T>(), f.top_diffs[0].as<T>(),
                                    f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  int axis_;
  AxisRows rows_{};
};

}  // namespace

void RegisterSoftmaxLayer(LayerRegistry& registry) { registry.Add<SoftmaxLayer>("Softmax"); }

}  // namespace crema
