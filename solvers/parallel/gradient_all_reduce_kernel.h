#pragma once

#include "backend/kernel.h"

namespace crema {

struct Divided {
  int divisor;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return x / T(divisor);
  }
};
CREMA_MAP(Divided);

}  // namespace crema
