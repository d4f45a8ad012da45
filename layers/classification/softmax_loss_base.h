#pragma once

#include "layers/classification/softmax_loss_kernel.h"
#include "layers/loss/loss_layer.h"
#include "layers/loss/loss_settings.h"
#include "layers/normalization/softmax.h"

namespace crema {

// The base of losses that begin with a softmax. An optional second top holds the probabilities, and
// has no gradient.
class SoftmaxLossBase : public LossLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override {
    LabelledRows(bottoms[0], axis_, bottoms[1]);
    Signature signature{{Shape()}};
    if (shows_softmax_) signature.tops.push_back(bottoms[0]);
    return signature;
  }

  std::vector<Workspace> Workspaces(const Frame& f) const override {
    std::vector<Workspace> workspaces = LossLayer::Workspaces(f);
    if (!shows_softmax_) workspaces.push_back(Workspace::Like(f.bottoms[0]));
    return workspaces;
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 protected:
  SoftmaxLossBase(const LayerConfig& config, int axis, int most_tops = 2)
      : LossLayer(/*differentiable_bottoms=*/1),
        axis_(axis),
        settings_(config.Get<proto::LossParameter>()),
        shows_softmax_(config.tops() >= 2) {
    config.RequireTops(0, most_tops);
  }

  int axis() const { return axis_; }
  LabelRule rule() const { return settings_.rule(); }

  // Takes the softmax, and then sets the loss from one term for each row. The terms are computed by
  // Term{probabilities, rest...}.
  template <template <class> class Term, class T, class... Rest>
  void SoftmaxAndTotal(const Frame& f, Rest... rest) const {
    const AxisRows rows = Rows(f);
    TakeSoftmax(f.device, rows, f.bottoms[0], Softmax(f).data);
    Total(f, Term<T>{Probabilities<T>(f), rest...}, rows.rows(),
          settings_.Divisor(rows.outer, rows.rows()));
  }

  // Writes the scores' gradient. `gains` is the infogain matrix, or null for one-hot targets.
  void BackwardWithGains(const Frame& f, const void* gains) const {
    const AxisRows rows = Rows(f);
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows.rows(), rows.length,
                 SoftmaxLossBackward<T>{Probabilities<T>(f), static_cast<const T*>(gains),
                                        Factor<T>(f), f.bottom_diffs[0].as<T>()});
    });
  }

  AxisRows Rows(const Frame& f) const {
    return LabelledRows(f.bottoms[0].shape, axis_, f.bottoms[1].shape);
  }

  template <class T>
  Labelled<T> Probabilities(const Frame& f) const {
    return {Rows(f), settings_.rule(), f.run, Softmax(f).as<T>(), f.bottoms[1].as<T>()};
  }

 private:
  const Tensor& Softmax(const Frame& f) const {
    return shows_softmax_ ? f.tops[1] : f.workspaces[1];
  }

  int axis_;
  LossSettings settings_;
  bool shows_softmax_;
};

}  // namespace crema
