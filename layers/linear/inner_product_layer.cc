#include "backend/convert.h"
#include "backend/launch.h"
#include "backend/plain/convolution_kernel.h"
#include "graph/layer_registry.h"
#include "layers/linear/inner_product_kernel.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

// y = x·Wᵀ + bias, where a row of x is `axis` and all later axes, and W is (outputs, inputs).
class InnerProductLayer final : public Layer {
 public:
  explicit InnerProductLayer(const LayerConfig& config)
      : settings_(config.Get<proto::InnerProductParameter>()),
        weight_filler_(settings_.weight_filler(), "weight_filler"),
        bias_filler_(settings_.bias_filler(), "bias_filler"),
        outputs_(settings_.num_output()) {
    config.RequireOneToOne();
    RequireField(outputs_ > 0, "num_output", "must be positive");
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int axis = x.Axis(settings_.axis());
    const int64_t inputs = x.count(axis);
    const Shape matrix = settings_.transpose() ? Shape{inputs, outputs_} : Shape{outputs_, inputs};
    Signature signature{{x.Slice(0, axis).Append(outputs_)}, {{matrix, weight_filler_}}};
    if (settings_.bias_term()) signature.weights.push_back({{outputs_}, bias_filler_});
    return signature;
  }

  Traits traits(std::span<const Shape>) const override {
    return {.types = Types::kNarrow, .backward_tops = Reads::kNone};
  }

  void Prepare(const Frame& f) override {
    rows_ = f.tops[0].count() / outputs_;
    inputs_ = f.bottoms[0].count() / rows_;
  }

  void Forward(const Frame& f) override {
    const Tensor &x = f.bottoms[0], &y = f.tops[0];
    f.device.Multiply({rows_,
                       outputs_,
                       inputs_,
                       {x.data, inputs_},
                       Weights(f, /*transposed=*/true),
                       y,
                       outputs_,
                       x.dtype});
    if (!settings_.bias_term()) return;
    VisitType(y.dtype, [&]<class T>() {
      ForEachRow(f.device, rows_, outputs_,
                 AddToEachRow<T>{outputs_, f.weights[1].as<Real<T>>(), y.as<T>()});
    });
  }

  void Backward(const Frame& f) override {
    const Tensor &x = f.bottoms[0], &dy = f.top_diffs[0];
    if (const Destination dw{f.weight_diffs[0], true}; dw && settings_.transpose()) {  // xᵀ·dy
      f.device.Multiply({inputs_,
                         outputs_,
                         rows_,
                         {x.data, inputs_, true},
                         {dy.data, outputs_},
                         dw,
                         outputs_,
                         x.dtype,
                         RealOf(x.dtype)});
    } else if (dw) {  // dyᵀ·x
      f.device.Multiply({outputs_,
                         inputs_,
                         rows_,
                         {dy.data, outputs_, true},
                         {x.data, inputs_},
                         dw,
                         inputs_,
                         x.dtype,
                         RealOf(x.dtype)});
    }
    if (settings_.bias_term() && f.weight_diffs[1]) {
      VisitType(dy.dtype, [&]<class T>() {
        ForEachRow(f.device, outputs_, rows_,
                   AddChannelSums<T>{{rows_, outputs_, 1, Layout::kChannelsLast},
                                     dy.as<T>(),
                                     static_cast<Real<T>*>(f.weight_diffs[1])});
      });
    }
    if (f.bottom_diffs[0]) {  // dy·W
      f.device.Multiply({rows_,
                         inputs_,
                         outputs_,
                         {dy.data, outputs_},
                         Weights(f, /*transposed=*/false),
                         f.bottom_diffs[0],
                         inputs_,
                         x.dtype});
    }
  }

  int64_t multiply_adds() const override { return rows_ * inputs_ * outputs_; }

 private:
  // W or Wᵀ, whichever way it is stored.
  MatrixView Weights(const Frame& f, bool transposed) {
    const Tensor& stored = f.weights[0];
    return {WeightsAs(f.device, stored, f.bottoms[0].dtype, f.weights_version, cache_),
            settings_.transpose() ? outputs_ : inputs_, transposed != settings_.transpose()};
  }

  proto::InnerProductParameter settings_;
  Filler weight_filler_, bias_filler_;
  int64_t outputs_, inputs_ = 0, rows_ = 0;
  WeightCache cache_;
};

}  // namespace

void RegisterInnerProductLayer(LayerRegistry& registry) {
  registry.Add<InnerProductLayer>("InnerProduct");
}

}  // namespace crema
