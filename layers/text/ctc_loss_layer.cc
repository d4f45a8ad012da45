#include "layers/loss/loss_layer.h"
#include "layers/text/ctc_loss_kernel.h"
#include "proto/loss.pb.h"

namespace crema {
namespace {

// loss = -Σ log P(labels | scores) / samples, for scores (steps, samples, classes) and labels
// (samples, L) that are padded with blanks. As in its fork, the gradient is that of the sum.
class CtcLossLayer final : public LossLayer {
 public:
  explicit CtcLossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/1), settings_(config.Get<proto::CtcLossParameter>()) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &x = bottoms[0], &labels = bottoms[1];
    Require(x.num_axes() == 3, "the scores need the shape (steps, samples, classes), but are ", x);
    Require(labels.num_axes() > 0 && labels[0] == x[1], "scores of shape ", x, " need ", x[1],
            " rows of labels, but the second bottom has shape ", labels);
    RequireField(!settings_.has_time_step() || settings_.time_step() == x[0], "time_step", "is ",
                 settings_.time_step(), ", but the scores have shape ", x);
    RequireField(!settings_.has_alphabet_size() || settings_.alphabet_size() == x[2],
                 "alphabet_size", "is ", settings_.alphabet_size(), ", but the scores have shape ",
                 x);
    FieldInRange("blank_label", settings_.blank_label(), 0, x[2] - 1);
    return {{Shape()}};
  }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    const Shape& x = f.bottoms[0].shape;
    const CtcLattice<float> sizes{x[0], x[1], x[2], f.bottoms[1].shape.count(1)};
    std::vector<Workspace> workspaces = LossLayer::Workspaces(f);
    workspaces.push_back({x.Slice(0, 2), DType::kFloat64});
    workspaces.push_back({{x[1], sizes.notes_each()}, DType::kFloat64});
    return workspaces;
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const CtcLattice<T> lattice = Lattice<T>(f);
      ForEachRow(
          f.device, lattice.steps * lattice.samples, lattice.classes,
          LogSumRows<T>{lattice.classes, lattice.scores, f.workspaces[kLogSums].as<double>()});
      ForEach(f.device, lattice.samples,
              FillCtcLattice<T>{lattice, settings_.blank_label(), f.backward, f.run,
                                f.bottoms[1].as<T>()},
              /*cost=*/64 * lattice.notes_each());
      Total(f, lattice, lattice.samples, lattice.samples);
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const CtcLattice<T> lattice = Lattice<T>(f);
      ForEach(f.device, lattice.steps * lattice.samples,
              CtcBackward<T>{lattice, f.top_diffs[0].as<T>(), f.bottom_diffs[0].as<T>()},
              lattice.classes);
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    const Shape& x = f.bottoms[0].shape;
    if (fault.index >= 0) return ExplainBadLabel({x[1], x[2], f.bottoms[1].shape.count(1)}, fault);
    return Text("the labels of sample ", ~fault.index, " of the batch need ", fault.value,
                " steps, but the scores have only ", x[0]);
  }

 private:
  enum { kLogSums = 1, kNotes };

  template <class T>
  static CtcLattice<T> Lattice(const Frame& f) {
    const Shape& x = f.bottoms[0].shape;
    return {x[0],
            x[1],
            x[2],
            f.bottoms[1].shape.count(1),
            f.bottoms[0].as<T>(),
            f.workspaces[kLogSums].as<double>(),
            f.workspaces[kNotes].as<double>()};
  }

  proto::CtcLossParameter settings_;
};

}  // namespace

void RegisterCtcLossLayer(LayerRegistry& registry) { registry.Add<CtcLossLayer>("CtcLoss"); }

}  // namespace crema
