#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/indexing/arg_max_kernel.h"
#include "proto/shape.pb.h"

namespace crema {
namespace {

// The indices of the top_k largest values along `axis`, or the values instead with out_max_val.
// With no axis, it searches each whole sample, and out_max_val gives both.
class ArgMaxLayer final : public SimpleLayer {
 public:
  explicit ArgMaxLayer(const LayerConfig& config)
      : settings_(config.Get<proto::ArgMaxParameter>()) {
    config.RequireOneToOne();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int64_t k = FieldInRange("top_k", settings_.top_k(), 1, Rows(x).length);
    if (settings_.has_axis()) return {{x.With(x.Axis(settings_.axis()), k)}};
    Shape y{x[0], settings_.out_max_val() ? 2 : 1, k};
    while (y.num_axes() < x.num_axes()) y = y.Append(1);
    return {{y}};
  }

  Traits traits(std::span<const Shape>) const override { return {.differentiable_bottoms = 0}; }

  void Forward(const Frame& f) const override {
    const AxisRows rows = Rows(f.bottoms[0].shape);
    const int64_t k = settings_.top_k();
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      T *indices = f.tops[0].as<T>(), *values = nullptr;
      if (settings_.out_max_val()) {
        values = settings_.has_axis() ? std::exchange(indices, nullptr) : indices + k;
      }
      const Ranking<T> ranking{rows,  Rows(f.tops[0].shape), k, f.bottoms[0].as<T>(), indices,
                               values};
      if (k <= kMostSweeps)
        return ForEachRow(f.device, rows.rows(), rows.length, RankBySweeps<T>{ranking});
      auto* heaps = static_cast<int64_t*>(f.device.Scratch(rows.rows() * k * sizeof(int64_t)));
      ForEach(f.device, rows.rows(), RankByHeap<T>{ranking, heaps}, rows.length);
    });
  }

 private:
  static constexpr int64_t kMostSweeps = 5;

  AxisRows Rows(const Shape& shape) const {
    if (settings_.has_axis()) return AxisRows::Along(shape, shape.Axis(settings_.axis()));
    Require(shape.num_axes() > 0, "the bottom has no axes");
    return {shape[0], shape.count(1), 1};
  }

  proto::ArgMaxParameter settings_;
};

}  // namespace

void RegisterArgMaxLayer(LayerRegistry& registry) { registry.Add<ArgMaxLayer>("ArgMax"); }

}  // namespace crema
