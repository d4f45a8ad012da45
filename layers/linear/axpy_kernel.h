#pragma once

#include "ops/channel_kernel.h"

namespace crema {

struct MultiplyAdd {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T a, T x, T y) const {
    return a * x + y;
  }
};
CREMA_KERNEL(ByChannel<MultiplyAdd>::Map);

}  // namespace crema
