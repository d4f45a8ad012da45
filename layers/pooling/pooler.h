#pragma once

#include <memory>

#include "backend/pooling.h"
#include "graph/layer.h"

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

  // Whether it needs `notes`, a value for each output, which Forward writes and Backward reads: the
  // position in the image of a maximum or a random pick, or the sum of a window.
  bool takes_notes() const { return !op_ && kind_ != Kind::kNorm; }

  void Forward(const Frame& frame, const void* x, void* y, void* notes);
  void Backward(const Frame& frame, const void* x, const void* y, const void* dy, Destination dx,
                const void* notes);

  std::string name() const { return op_ ? op_->name() : "reference"; }

 private:
  PoolingSpec spec_;
  Kind kind_;
  float p_;
  std::unique_ptr<PoolingOp> op_;
};

}  // namespace crema
