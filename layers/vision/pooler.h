#pragma once

#include <memory>

#include "backend/pooling.h"
#include "graph/layer.h"
#include "layers/spare.h"

namespace crema {

// One pooling of any kind. The usual ones are the backend's, and the others are portable kernels.
class Pooler {
 public:
  enum class Kind {
    kMax,
    kAverage,
    kAverageInside,
    kMaxWithMask,
    kRandomPick,
    kExpectedPick,
    kNorm
  };

  // From the `pool` of PoolingParameter or SPPParameter.
  template <class Settings>
  static Kind KindOf(const Settings& settings, bool training) {
    if (settings.pool() == Settings::MAX) return Kind::kMax;
    if (settings.pool() == Settings::AVE) return Kind::kAverage;
    if (settings.pool() != Settings::STOCHASTIC) return Kind::kNorm;
    return training ? Kind::kRandomPick : Kind::kExpectedPick;
  }

  // Of a layer that pools so, in any layout.
  static Traits TraitsOf(Kind kind);

  // The kind decides the spec's method. `p` is for kNorm.
  Pooler(Device& device, PoolingSpec spec, Kind kind, float p = 2);

  // `mask` is for kMaxWithMask. It gets the position in the image of each maximum.
  void Forward(const Frame& frame, const void* x, void* y, void* mask = nullptr);
  void Backward(const Frame& frame, const void* x, const void* y, const void* dy, Destination dx,
                const void* mask = nullptr);

  std::string name() const { return op_ ? op_->name() : "reference"; }

 private:
  PoolingSpec spec_;
  Kind kind_;
  float p_;
  std::unique_ptr<PoolingOp> op_;
  Spare notes_;  // For each output: a random pick's position, or its window's sum.
};

}  // namespace crema
