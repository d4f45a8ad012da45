// An activation is a functor y = f(x) whose Slope method gives the derivative. Slope takes x, or y
// if slope_from_top is true, which saves memory because the next layer usually keeps y anyway. A
// function that is a Rectifier may return one from rectifier(), and tuned kernels then apply it in
// their registers.
#pragma once

#include "backend/kernel.h"
#include "backend/pointwise.h"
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

// Instantiates an activation's forward and backward kernels. Put it after each functor.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CREMA_ACTIVATION(Function) \
  CREMA_MAP(Function);             \
  CREMA_MAP(GradientOf<Function>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace crema
