#include "layers/faces/unit_norm.h"

#include "backend/launch.h"
#include "layers/faces/unit_norm_kernel.h"
#include "proto/normalization.pb.h"

namespace crema {
namespace {

// Divides each pixel's channels by their L2 or L1 norm. An optional second top has the norms.
class UnitNormLayer final : public SimpleLayer {
 public:
  explicit UnitNormLayer(const LayerConfig& config)
      : settings_(config.Get<proto::UnitNormParameter>()),
        is_l1_(settings_.normalize_type() == "L1"),
        shows_norms_(config.tops() == 2) {
    config.RequireBottoms(1, 1);
    config.RequireTops(1, 2);
    RequireField(is_l1_ || settings_.normalize_type() == "L2", "normalize_type",
                 "must be \"L2\" or \"L1\", not ", Quoted(settings_.normalize_type()));
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 1, "the bottom needs a channel axis, but is ", x);
    Signature signature{{x}};
    if (shows_norms_) signature.tops.push_back(x.With(1, 1));
    return signature;
  }

  Traits traits(std::span<const Shape>) const override {
    return {.backward_bottoms = Reads::kNone};
  }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    if (shows_norms_) return {};
    return {{f.tops[0].shape.With(1, 1), f.tops[0].dtype}};
  }

  void Forward(const Frame& f) const override {
    const AxisRows rows = AxisRows::Along(f.tops[0].shape, 1);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 DivideByNorm<T>{rows, is_l1_, 1e-6f, f.bottoms[0].as<T>(), f.tops[0].as<T>(),
                                 Norms(f).as<T>()});
    });
  }

  void Backward(const Frame& f) const override {
    const AxisRows rows = AxisRows::Along(f.tops[0].shape, 1);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const T* dnorms = shows_norms_ && settings_.bp_norm() ? f.top_diffs[1].as<T>() : nullptr;
      ForEachRow(f.device, rows.rows(), rows.length,
                 DivideByNormBackward<T>{rows, is_l1_, !settings_.fix_gradient(), f.tops[0].as<T>(),
                                         Norms(f).as<T>(), f.top_diffs[0].as<T>(), dnorms,
                                         f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  const Tensor& Norms(const Frame& f) const { return shows_norms_ ? f.tops[1] : f.workspaces[0]; }

  proto::UnitNormParameter settings_;
  bool is_l1_, shows_norms_;
};

}  // namespace

std::unique_ptr<Layer> MakeUnitNormLayer(const LayerConfig& config) {
  return std::make_unique<UnitNormLayer>(config);
}

}  // namespace crema
