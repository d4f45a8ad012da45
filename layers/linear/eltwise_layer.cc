#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/linear/eltwise_kernel.h"
#include "layers/shape/rounding_hint.h"
#include "ops/arithmetic_kernel.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

using Settings = proto::EltwiseParameter;

// y = Σ coeff[i]·x[i], Π x[i] or max x[i], value by value.
class EltwiseLayer final : public SimpleLayer {
 public:
  explicit EltwiseLayer(const LayerConfig& config)
      : operation_(config.Get<Settings>().operation()),
        coefficients_(config.Get<Settings>().coeff().begin(),
                      config.Get<Settings>().coeff().end()) {
    config.RequireBottoms(2, LayerConfig::kAny);
    config.RequireTops(1, 1);
    RequireField(coefficients_.empty() || operation_ != Settings::PROD, "coeff", "is only for SUM");
    RequireField(coefficients_.empty() || std::ssize(coefficients_) == config.bottoms(), "coeff",
                 "must be given once for each bottom");
    if (!coefficients_.empty() && operation_ == Settings::MAX) config.WarnIgnored("coeff");
    coefficients_.resize(config.bottoms(), 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    for (const Shape& other : bottoms) {
      Require(other == bottoms[0], "its bottoms differ in shape: ", bottoms[0], " and ", other,
              RoundingHint(bottoms[0], other));
    }
    return {{bottoms[0]}};
  }

  Traits traits(std::span<const Shape> bottoms) const override {
    // The winner's index is stored in the values' type, and bfloat16 is exact only up to 256.
    Traits traits{Layouts::kAny, bottoms.size() <= 256 ? Types::kAny : Types::kReal,
                  operation_ == Settings::PROD ? Reads::kAll : Reads::kNone, Reads::kNone};
    if (operation_ == Settings::SUM && coefficients_ == std::vector{1.0f, 1.0f}) {
      traits.role = role::Add{};
    }
    return traits;
  }

  // For Backward, MAX needs each value's argmax, and PROD needs room for a partial product.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    if (f.backward && operation_ == Settings::MAX) return {Workspace::Like(f.tops[0])};
    if (operation_ == Settings::PROD && f.bottoms.size() > 2)
      return {Workspace::Like(f.tops[0], Workspace::kBackward)};
    return {};
  }

  void Forward(const Frame& f) const override {
    const Tensor& y = f.tops[0];
    for (int i = 1; i < std::ssize(f.bottoms); ++i) {
      const Tensor& so_far = i == 1 ? f.bottoms[0] : y;
      const Tensor& x = f.bottoms[i];
      if (operation_ == Settings::SUM) {
        Map(f.device, WeightedSum{i == 1 ? coefficients_[0] : 1, coefficients_[i]}, y, so_far, x);
      } else if (operation_ == Settings::PROD) {
        Map(f.device, Product{}, y, so_far, x);
      } else {
        if (f.backward)
          Map(f.device, UpdateWinner{i}, f.workspaces[0], so_far, x, i == 1 ? x : f.workspaces[0]);
        Map(f.device, Larger{i}, y, so_far, x);
      }
    }
  }

  void Backward(const Frame& f) const override {
    const Tensor& dy = f.top_diffs[0];
    for (int i = 0; i < std::ssize(f.bottoms); ++i) {
      const Destination dx = f.bottom_diffs[i];
      if (!dx) continue;
      if (operation_ == Settings::SUM) {
        Map(f.device, Times{coefficients_[i]}, dx, dy);
      } else if (operation_ == Settings::PROD) {
        Map(f.device, Product{}, dx, dy, ProductOfOthers(f, i));
      } else {
        Map(f.device, IfWinner{i}, dx, dy, f.workspaces[0]);
      }
    }
  }

 private:
  // Dividing the top by the bottom would be shorter, but fails where the bottom is 0.
  const Tensor& ProductOfOthers(const Frame& f, int skipped) const {
    const Tensor* product = nullptr;
    for (int i = 0; i < std::ssize(f.bottoms); ++i) {
      if (i == skipped) continue;
      if (product) Map(f.device, Product{}, f.workspaces[0], *product, f.bottoms[i]);
      product = product ? &f.workspaces[0] : &f.bottoms[i];
    }
    return *product;
  }

  Settings::EltwiseOp operation_;
  std::vector<float> coefficients_;
};

}  // namespace

void RegisterEltwiseLayer(LayerRegistry& registry) { registry.Add<EltwiseLayer>("Eltwise"); }

}  // namespace crema
