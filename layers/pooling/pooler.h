#pragma once

#include <memory>

#include "backend/pooling.h"
#include "graph/layer.h"

namespace crema {

// Runs a pooling of any kind. The backend does plain max and average pooling, and portable kernels
// do the rest.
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

  // Returns the kind that the `pool` field of a PoolingParameter or an SPPParameter asks for.
  template <class Settings>
  static Kind KindOf(const Settings& settings, bool training) {
    if (settings.pool() == Settings::MAX) return Kind::kMax;
    if (settings.pool() == Settings::AVE) return Kind::kAverage;
    if (settings.pool() != Settings::STOCHASTIC) return Kind::kNorm;
    return training ? Kind::kRandomPick : Kind::kExpectedPick;
  }

  // Returns the traits of a layer that does this kind of pooling. Every kind accepts any layout.
  static Traits TraitsOf(Kind kind);

  // The kind decides the spec's method. `p` is for kNorm.
  Pooler(Device& device, PoolingSpec spec, Kind kind, float p = 2);

  // Whether this kind needs `notes`, which Forward writes and Backward reads. There is one for each
  // output: the position in the image of a maximum or a random pick, or the sum of a window.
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
