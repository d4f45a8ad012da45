// Element-wise functions (the maps of backend/kernel.h) that several layers use.
#pragma once

#include "backend/kernel.h"

namespace crema {

struct Times {
  float factor;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return T(factor) * x;
  }
};
CREMA_MAP(Times);

struct Product {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T a, T b) const {
    return a * b;
  }
};
CREMA_MAP(Product);

struct Sum {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

}  // namespace crema
