#pragma once

#include <optional>

#include "backend/launch.h"
#include "graph/layer.h"
#include "ops/copy.h"

namespace crema {

// The base of layers whose one top is a view of their first bottom.
class RearrangingLayer : public Layer {
 public:
  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone, /*differentiable_bottoms=*/1};
  }

  void Prepare(const Frame& f) override { views_.emplace(Match(f.bottoms[0], f.tops[0])); }

  void Forward(const Frame& f) override {
    Copy(f.device, f.bottoms[0].data, views_->bottom, f.tops[0], views_->top);
  }

  void Backward(const Frame& f) override {
    Destination dx = f.bottom_diffs[0];
    if (f.tops[0].count() < f.bottoms[0].count()) dx = Cleared(f.device, dx, f.bottoms[0].bytes());
    Copy(f.device, f.top_diffs[0].data, views_->top, dx, views_->bottom);
  }

 protected:
  struct Views {
    View bottom, top;
  };

  // Two views that hold the same values.
  virtual Views Match(const Tensor& bottom, const Tensor& top) const = 0;

 private:
  std::optional<Views> views_;
};

}  // namespace crema
