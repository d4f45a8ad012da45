#pragma once

#include "backend/kernel.h"
#include "core/math.h"

namespace crema {

struct Relu {
  float slope;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T x) const {
    return Rectify(x, slope);
  }
};
CREMA_MAP(Relu);

}  // namespace crema
