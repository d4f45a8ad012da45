#include "layers/loss/center_loss_kernel.h"
#include "layers/loss/loss_layer.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

// loss = Σ ‖x - centre[label]‖² / (2·samples). The centres are its weights.
class CenterLossLayer final : public LossLayer {
 public:
  explicit CenterLossLayer(const LayerConfig& config)
      : LossLayer(/*differentiable_bottoms=*/1),
        settings_(config.Get<proto::CenterLossParameter>()),
        classes_(FieldInRange("num_output", settings_.num_output(), 1, INT_MAX)),
        filler_(settings_.center_filler(), "center_filler"),
        loss_weight_(config.message().loss_weight().empty() ? 1 : config.message().loss_weight(0)) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 1);
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    const int axis = x.Axis(settings_.axis());
    Require(bottoms[1].count() == x.count(0, axis), "features of shape ", x, " need ",
            x.count(0, axis), " labels, but the second bottom has shape ", bottoms[1]);
    return {{Shape()}, {{{classes_, x.count(axis)}, filler_}}};
  }

  void Forward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      Total(f, TermOf<T>(f), f.bottoms[0].count(), f.bottoms[1].count());
    });
  }

  void Backward(const Frame& f) const override {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      const CenterLoss<T> term = TermOf<T>(f);
      WriteGradient(f, term);
      if (!f.weight_diffs[0]) return;
      ForEachRow(f.device, classes_, term.length,
                 MoveCentres<T>{term, f.top_diffs[0].as<T>(), loss_weight_,
                                static_cast<T*>(f.weight_diffs[0])});
    });
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(AxisRows::Along({f.bottoms[1].count(), classes_}, 1), fault);
  }

 private:
  template <class T>
  CenterLoss<T> TermOf(const Frame& f) const {
    return {f.bottoms[1].count(),  classes_,
            f.weights[0].shape[1], f.run,
            f.bottoms[0].as<T>(),  f.bottoms[1].as<T>(),
            f.weights[0].as<T>()};
  }

  proto::CenterLossParameter settings_;
  int64_t classes_;
  Filler filler_;
  float loss_weight_;
};

}  // namespace

void RegisterCenterLossLayer(LayerRegistry& registry) {
  registry.Add<CenterLossLayer>("CenterLoss");
}

}  // namespace crema
