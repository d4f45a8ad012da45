#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

struct TanhForward {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Tanh(x);
  }
};
CREMA_MAP(TanhForward);

struct TanhGradient {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T y) const {
    return dy * (1 - y * y);
  }
};
CREMA_MAP(TanhGradient);

}  // namespace crema
