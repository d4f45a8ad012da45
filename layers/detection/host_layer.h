#pragma once

#include <vector>

#include "graph/layer.h"
#include "ops/host_values.h"

namespace crema {

// The base of layers whose tops, shapes and all, are worked out on the host from the bottoms'
// values. They have no gradient.
class HostLayer : public Layer {
 public:
  Traits traits(std::span<const Shape> /*bottoms*/) const final {
    return {.differentiable_bottoms = 0, .chooses_shapes = true};
  }
  std::unique_ptr<Operation> Prepare(const Frame& f) const final {
    return std::make_unique<HostOperation>(*this, f.tops.size());
  }

  struct Top {
    Shape shape;
    std::vector<float> values;
  };

 private:
  // Returns the tops. Any beyond those that the layer declares are ignored.
  virtual std::vector<Top> Compute(const Frame& f) const = 0;

  class HostOperation final : public Operation {
   public:
    HostOperation(const HostLayer& layer, size_t tops) : layer_(layer), batches_(tops) {}

    std::vector<Shape> ChooseShapes(const Frame& f) override {
      const std::vector<Top> tops = layer_.Compute(f);
      std::vector<Shape> shapes;
      for (size_t i = 0; i < batches_.size(); ++i) {
        StageFloats(f.device, tops[i].values, f.tops[i].dtype, batches_[i]);
        shapes.push_back(tops[i].shape);
      }
      return shapes;
    }

    void Forward(const Frame& f) override {
      for (size_t i = 0; i < batches_.size(); ++i) batches_[i].Forward(f.device, f.tops[i]);
    }

   private:
    const HostLayer& layer_;
    std::vector<HostBatch> batches_;
  };
};

}  // namespace crema
