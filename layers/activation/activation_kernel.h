// An activation is a map y = f(x) with a Slope. That takes x, or y if kSlopeFromTop: the next layer
// usually keeps y anyway.
#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

template <class Function>
struct GradientOf {
  Function function;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T at) const {
    return dy * function.Slope(at);
  }
};

// Follow each activation with this.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CREMA_ACTIVATION(Function) \
  CREMA_MAP(Function);             \
  CREMA_MAP(GradientOf<Function>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace crema
