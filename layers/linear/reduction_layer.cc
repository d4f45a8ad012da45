#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/linear/reduction_kernel.h"
#include "proto/linear.pb.h"

namespace crema {
namespace {

using Settings = proto::ReductionParameter;

// y = coeff times Σ x, Σ |x|, Σ x² or the mean, over `axis` and all later axes.
class ReductionLayer final : public SimpleLayer {
 public:
  explicit ReductionLayer(const LayerConfig& config) : settings_(config.Get<Settings>()) {
    config.RequireOneToOne();
    if (settings_.operation() == Settings::ASUM) summand_ = Summand::kMagnitude;
    if (settings_.operation() == Settings::SUMSQ) summand_ = Summand::kSquare;
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    return {{bottoms[0].Slice(0, bottoms[0].Axis(settings_.axis()))}};
  }

  // Over whole images, the order of the values does not matter.
  Traits traits(std::span<const Shape> bottoms) const override {
    return {
        .layouts = bottoms[0].Axis(settings_.axis()) <= 1 ? Layouts::kAnyToNchw : Layouts::kNchw,
        .backward_bottoms = summand_ == Summand::kValue ? Reads::kNone : Reads::kAll,
        .backward_tops = Reads::kNone};
  }

  // A long row is summed in runs, whose sums are then added, so that even one row fills a device.
  void Forward(const Frame& f) const override {
    const int64_t rows = f.tops[0].count();
    const Runs runs{Length(f)};
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const T* x = f.bottoms[0].as<T>();
      T* y = f.tops[0].as<T>();
      if (runs.per_row() == 1)
        return ForEachRow(f.device, rows, Length(f), Reduce<T, T>{summand_, runs, Factor(f), x, y});
      auto* sums = static_cast<double*>(f.device.Scratch(rows * runs.per_row() * sizeof(double)));
      ForEachRow(f.device, rows * runs.per_row(), runs.length(),
                 Reduce<T, double>{summand_, runs, Factor(f), x, sums});
      ForEachRow(f.device, rows, runs.per_row(), TotalRuns<T>{runs.per_row(), sums, y});
    });
  }

  void Backward(const Frame& f) const override {
    const Runs runs{Length(f)};
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, f.tops[0].count() * runs.per_row(), runs.length(),
                 ReduceGradient<T>{summand_, runs, Factor(f), f.bottoms[0].as<T>(),
                                   f.top_diffs[0].as<T>(), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  static int64_t Length(const Frame& f) { return f.bottoms[0].count() / f.tops[0].count(); }
  double Factor(const Frame& f) const {
    const bool is_mean = settings_.operation() == Settings::MEAN;
    return settings_.coeff() / static_cast<double>(is_mean ? Length(f) : 1);
  }

  Settings settings_;
  Summand summand_ = Summand::kValue;
};

}  // namespace

void RegisterReductionLayer(LayerRegistry& registry) { registry.Add<ReductionLayer>("Reduction"); }

}  // namespace crema
