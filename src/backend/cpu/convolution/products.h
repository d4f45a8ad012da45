// The three products of a convolution: the forward product, the data gradient and the filter
// gradient. Each is prepared separately, by the method that suits it.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "backend/convolution.h"
#include "backend/cpu/cpu_device.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/window/sweep.h"

namespace crema::cpu {

// Applies the filter: forward from x to y, or backward from dy to dx.
class DataProduct {
 public:
  virtual ~DataProduct() = default;
  // Run is given a prologue only if this returns true.
  virtual bool applies_prologue() const { return false; }
  virtual void Run(const float* source, Stages prologue, const Filter& filter,
                   const Epilogue& epilogue, float* target) = 0;
};

// Adds the filter's gradient to dw.
class FilterProduct {
 public:
  virtual ~FilterProduct() = default;
  virtual void Run(const float* x, const float* dy, float* dw) = 0;
};

inline FeatureMaps SourceMaps(const ConvolutionSpec& spec, Direction direction) {
  return direction == Direction::kForward ? spec.input() : spec.output();
}
inline FeatureMaps TargetMaps(const ConvolutionSpec& spec, Direction direction) {
  return direction == Direction::kForward ? spec.output() : spec.input();
}
inline int SourceChannels(const ConvolutionSpec& spec, Direction direction) {
  return static_cast<int>(SourceMaps(spec, direction).channels);
}
inline int TargetChannels(const ConvolutionSpec& spec, Direction direction) {
  return static_cast<int>(TargetMaps(spec, direction).channels);
}

// The weights, packed in a product's own order. Fixed weights are packed once, and cached. Weights
// that are being learned change at every step, so they are packed into scratch instead, which costs
// no extra memory and is still in the CPU's cache when it is read.
class ArrangedWeights {
 public:
  ArrangedWeights() = default;
  ArrangedWeights(const ConvolutionSpec& spec, std::string form, int64_t size)
      : form_(std::move(form)), size_(size), cached_(!spec.filter_gradient) {}

  int64_t scratch_size() const { return cached_ ? 0 : size_; }

  // Returns the packed weights. It calls arrange(float* copy) to pack them, unless they are cached.
  template <class Arrange>
  const float* Get(Device& device, const Filter& filter, float* scratch,
                   const Arrange& arrange) const {
    if (!cached_) {
      arrange(scratch);
      return scratch;
    }
    return static_cast<const float*>(
        filter.cache.Get(device, form_, size_ * sizeof(float), filter.version,
                         [&](void* copy) { arrange(static_cast<float*>(copy)); }));
  }

 private:
  std::string form_;
  int64_t size_ = 0;
  bool cached_ = false;
};

// Returns the WeightCache name of a method's packed weights, for panels of `width` columns.
inline std::string FormName(std::string_view method, Direction direction, int width) {
  return std::string(method) + (direction == Direction::kForward ? " forward " : " backward ") +
         std::to_string(width);
}

}  // namespace crema::cpu
