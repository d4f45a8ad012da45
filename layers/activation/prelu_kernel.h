#pragma once

#include "ops/channel_kernel.h"

namespace crema {

struct Prelu {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T slope, T x) const {
    return x > 0 ? x : slope * x;
  }
};
CREMA_KERNEL(ByChannel<Prelu>::Map);

struct PreluGradient {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T slope, T dy, T x) const {
    return x > 0 ? dy : slope * dy;
  }
};
CREMA_KERNEL(ByChannel<PreluGradient>::Map);

struct PreluSlopeGradient {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T x) const {
    const T product = dy * x;
    return x > 0 ? 0 : product;
  }
};
CREMA_KERNEL(ByChannel<PreluSlopeGradient>::Sums);

}  // namespace crema
