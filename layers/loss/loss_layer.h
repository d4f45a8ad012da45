#pragma once

#include "backend/launch.h"
#include "graph/layer_registry.h"
#include "layers/loss/loss_kernel.h"

namespace crema {

// The base of layers whose first top is a loss.
class LossLayer : public SimpleLayer {
 public:
  bool needs_labels() const override { return true; }

  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {.differentiable_bottoms = differentiable_, .is_loss = true};
  }

  // The first workspace holds the divisor. A subclass may append more.
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {{{}, f.tops[0].dtype}};
  }

 protected:
  explicit LossLayer(int differentiable_bottoms) : differentiable_(differentiable_bottoms) {}

  // Sets the loss to Σ term(i) / divisor. A divisor of 0 means the number of terms not ignored.
  template <template <class> class Term, class T>
  static void Total(const Frame& f, const Term<T>& term, int64_t count, double divisor) {
    const Runs runs{count};
    auto* sums = static_cast<LossSum*>(f.device.Scratch(runs.per_row() * sizeof(LossSum)));
    ForEachRow(f.device, runs.per_row(), runs.length(), SumTerms<Term<T>>{term, runs, sums});
    ForEachRow(
        f.device, 1, runs.per_row(),
        FinishLoss<T>{sums, runs.per_row(), divisor, f.tops[0].as<T>(), f.workspaces[0].as<T>()});
  }

  template <class T>
  LossFactor<T> Factor(const Frame& f) const {
    return {f.top_diffs[0].as<T>(), f.workspaces[0].as<T>()};
  }

  // Writes a bottom's gradient from the term's Slope, if it is needed.
  template <template <class> class Term, class T>
  void WriteGradient(const Frame& f, const Term<T>& term, int bottom = 0) const {
    if (!f.bottom_diffs[bottom]) return;
    ForEach(f.device, f.bottoms[bottom].count(),
            TermGradient<Term<T>, T>{term, Factor<T>(f), f.bottom_diffs[bottom].as<T>()});
  }

 private:
  int differentiable_;
};

// For losses that compare two bottoms value by value.
inline void RequireMatchingSamples(const Shape& a, const Shape& b) {
  Require(a.num_axes() > 0 && b.num_axes() > 0 && a[0] == b[0] && a.count() == b.count(),
          "its bottoms need the same samples and values, but have shapes ", a, " and ", b);
}

}  // namespace crema
