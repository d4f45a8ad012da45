#pragma once

#include "layers/classification/labels.h"
#include "layers/loss/loss_layer.h"

namespace crema {

// The base of losses that take a row of scores and a label for each sample, and divide by the
// number of samples.
class ClassificationLoss : public LossLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& x = bottoms[0];
    Require(x.num_axes() > 0 && bottoms[1].count() == x[0], "scores of shape ", x,
            " need a label for each sample, but the second bottom has shape ", bottoms[1]);
    return {{Shape()}};
  }

  std::string Explain(const Frame& f, const Fault& fault) const override {
    return ExplainBadLabel(Rows(f), fault);
  }

 protected:
  explicit ClassificationLoss(const LayerConfig& config) : LossLayer(/*differentiable_bottoms=*/1) {
    config.RequireBottoms(2, 2);
    config.RequireTops(0, 1);
  }

  static AxisRows Rows(const Frame& f) {
    return {f.bottoms[0].shape[0], f.bottoms[0].shape.count(1), 1};
  }

  template <class T>
  static Labelled<T> Scores(const Frame& f) {
    return {Rows(f), {}, f.run, f.bottoms[0].as<T>(), f.bottoms[1].as<T>()};
  }
};

}  // namespace crema
