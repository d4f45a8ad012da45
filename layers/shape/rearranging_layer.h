#pragma once

#include "backend/launch.h"
#include "graph/layer.h"
#include "ops/copy.h"

namespace crema {

// The base of layers whose one top is a copy of a strided View of their first bottom.
class RearrangingLayer : public SimpleLayer {
 public:
  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {Layouts::kAny, Types::kAny, Reads::kNone, Reads::kNone, /*differentiable_bottoms=*/1};
  }

  void Forward(const Frame& f) const override {
    const Views views = Match(f.bottoms[0], f.tops[0]);
    Copy(f.device, f.bottoms[0].data, views.bottom, f.tops[0], views.top);
  }

  void Backward(const Frame& f) const override {
    const Views views = Match(f.bottoms[0], f.tops[0]);
    Destination dx = f.bottom_diffs[0];
    if (f.tops[0].count() < f.bottoms[0].count()) dx = Cleared(f.device, dx, f.bottoms[0].bytes());
    Copy(f.device, f.top_diffs[0].data, views.top, dx, views.bottom);
  }

 protected:
  struct Views {
    View bottom, top;
  };

  // Returns a view of the bottom and a view of the top whose elements correspond one to one.
  virtual Views Match(const Tensor& bottom, const Tensor& top) const = 0;
};

}  // namespace crema
