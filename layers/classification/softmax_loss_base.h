#pragma once

#include "layers/classification/softmax_loss_kernel.h"
#include "layers/loss/loss_layer.h"
#include "layers/loss/loss_settings.h"
#include "layers/normalization/softmax_kernel.h"
#include "layers/spare.h"

namespace crema {

// The base of losses that begin with a softmax. A second top gets that, and has no gradient.
class SoftmaxLossBase : public LossLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override {
    LabelledRows(bottoms[0], axis_, bottoms[1]);
    Signature signature{{Shape()}};
    if (shows_softmax_) signature.tops.push_back(bottoms[0]);
    return signature;
  }

  void Prepare(const Frame& f) override {
    rows_ = LabelledRows(f.bottoms[0].shape, axis_, f.bottoms[1].shape);
    if (!shows_softmax_) softmax_.Resize(f.device, f.bottoms[0]);
  }

  std::string Explain(const Frame& /*frame*/, const Fault& fault) const override {
    return ExplainBadLabel(rows_, fault);
  }

 protected:
  SoftmaxLossBase(const LayerConfig& config, int axis)
      : LossLayer(/*differentiable_bottoms=*/1),
        axis_(axis),
        settings_(config.Get<proto::LossParameter>()),
        shows_softmax_(config.tops() == 2) {
    config.RequireTops(0, 2);
  }

  int axis() const { return axis_; }

  // Takes the softmax, and then sums the terms that Term{probabilities, rest...} gives its rows.
  template <template <class> class Term, class T, class... Rest>
  void SoftmaxAndTotal(const Frame& f, Rest... rest) {
    ForEachRow(f.device, rows_.rows(), rows_.length,
               SoftmaxForward<T>{rows_, f.bottoms[0].as<T>(), Softmax(f).as<T>()});
    Total(f, Term<T>{Probabilities<T>(f), rest...}, rows_.rows(),
          settings_.Divisor(rows_.outer, rows_.rows()));
  }

  void BackwardWithGains(const Frame& f, const void* gains) const {
    VisitReal(f.tops[0].dtype, [&]<class T>() {
      ForEachRow(f.device, rows_.rows(), rows_.length,
                 SoftmaxLossBackward<T>{Probabilities<T>(f), static_cast<const T*>(gains),
                                        Factor<T>(f), f.bottom_diffs[0].as<T>()});
    });
  }

 private:
  const Tensor& Softmax(const Frame& f) const { return shows_softmax_ ? f.tops[1] : softmax_; }

  template <class T>
  Labelled<T> Probabilities(const Frame& f) const {
    return {rows_, settings_.rule(), f.run, Softmax(f).as<T>(), f.bottoms[1].as<T>()};
  }

  int axis_;
  LossSettings settings_;
  bool shows_softmax_;
  AxisRows rows_{};
  Spare softmax_;
};

}  // namespace crema
