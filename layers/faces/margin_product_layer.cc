#include <cfloat>

#include "graph/layer_registry.h"
#include "layers/faces/margin_product_kernel.h"
#include "layers/faces/unit_weights.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// L-Softmax: an inner product with no bias, in which the angle to the label's weights is multiplied
// by m. SphereFace also keeps the weights at length 1, and leaves the margin out of their gradient.
class MarginProductLayer final : public SimpleLayer {
 public:
  explicit MarginProductLayer(const LayerConfig& config)
      : is_sphere_face_(config.message().type() == "MarginInnerProduct"),
        shows_lambda_(config.tops() == 2),
        settings_(is_sphere_face_ ? config.message().margin_inner_product_param()
                                  : config.message().largemargin_inner_product_param()),
        filler_(settings_.weight_filler(), "weight_filler") {
    config.Get<proto::MarginInnerProductParameter>();  // Both blocks have this type.
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 2);
    FieldInRange("num_output", settings_.num_output(), 1, INT_MAX);
    FieldInRange("lambda_min", settings_.lambda_min(), 0, FLT_MAX);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int axis = x.Axis(settings_.axis());
    const int64_t outputs = settings_.num_output();
    Require(bottoms[1].count() == x.count(0, axis), "features of shape ", x, " need ",
            x.count(0, axis), " labels, but the second bottom has shape ", bottoms[1]);
    Signature signature{{x.Slice(0, axis).Append(outputs)},
                        {{{outputs, x.count(axis)}, filler_}},
                        x.count() * outputs};
    if (shows_lambda_) signature.tops.push_back({1});
    return signature;
  }

  bool needs_labels() const override { return true; }
  Traits traits(std::span<const Shape>) const override {
    return {.backward_tops = Reads::kNone,
            .differentiable_bottoms = 1,
            .rescales_weights = is_sphere_face_};
  }

  // The last workspace holds the MarginSlopes of each sample.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const Workspace slopes{{f.bottoms[1].count(), 3}, f.tops[0].dtype};
    if (!is_sphere_face_) return {slopes};
    return {UnitWeightsWorkspace(f), slopes};
  }

  void Forward(const Frame& f) const override {
    const Dense dense = DenseOf(f);
    if (is_sphere_face_) RescaleWeights(f, dense, /*eps=*/1e-20f);
    dense.Forward(f.device, f.bottoms[0].data, Weights(f), f.tops[0]);
    const LambdaSchedule schedule{settings_.base(), settings_.gamma(), settings_.power(),
                                  settings_.lambda_min(), settings_.iteration() + 1.0};
    VisitReal(dense.dtype, [&]<class T>() {
      ForEachRow(
          f.device, dense.rows, dense.inputs,
          AddProductMargin<T>{Operands<T>(f), settings_.type() + 1, schedule, is_sphere_face_,
                              f.tops[0].as<T>(), shows_lambda_ ? f.tops[1].as<T>() : nullptr});
    });
  }

  void Backward(const Frame& f) const override {
    const Dense dense = DenseOf(f);
    const Tensor& dy = f.top_diffs[0];
    dense.BackwardWeights(f.device, f.bottoms[0].data, dy.data, f.weight_diff(0));
    dense.BackwardData(f.device, dy.data, Weights(f), f.bottom_diffs[0]);
    VisitReal(dense.dtype, [&]<class T>() {
      ForEach(f.device, dense.inputs,
              AddMarginGradients<T>{Operands<T>(f), dy.as<T>(), f.bottom_diffs[0].as<T>().data,
                                    is_sphere_face_ ? nullptr : f.weight_diff(0).as<T>().data},
              dense.rows);
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 private:
  static Dense DenseOf(const Frame& f) {
    const Tensor& w = f.weights[0];
    return {f.bottoms[1].count(), w.shape[1], w.shape[0], w.dtype};
  }
  static AxisRows Rows(const Frame& f) { return {f.bottoms[1].count(), f.weights[0].shape[0], 1}; }
  const void* Weights(const Frame& f) const {
    return is_sphere_face_ ? UnitWeights(f) : f.weights[0].data;
  }

  template <class T>
  MarginOperands<T> Operands(const Frame& f) const {
    return {f.weights[0].shape[1],
            {Rows(f), {}, f.run, nullptr, f.bottoms[1].as<T>()},
            f.bottoms[0].as<T>(),
            static_cast<const T*>(Weights(f)),
            f.workspaces.back().as<MarginSlopes<T>>()};
  }

  bool is_sphere_face_, shows_lambda_;
  proto::MarginInnerProductParameter settings_;
  Filler filler_;
};

}  // namespace

void RegisterMarginProductLayer(LayerRegistry& registry) {
  registry.Add<MarginProductLayer>("LargeMarginInnerProduct");
  registry.Add<MarginProductLayer>("MarginInnerProduct");
}

}  // namespace crema
