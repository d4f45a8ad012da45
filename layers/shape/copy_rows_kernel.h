#pragma once

#include "backend/kernel.h"

namespace crema {

// Copies rows of `length` values between two arrays whose rows lie at different strides.
template <class T>
struct CopyRows {
  int64_t length;
  const T* from;
  int64_t from_stride;
  Sink<T> to;
  int64_t to_stride;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    for (int64_t i = team.rank(); i < length; i += team.size()) {
      to.Put(row * to_stride + i, from[row * from_stride + i]);
    }
  }
};
CREMA_KERNEL(CopyRows);

}  // namespace crema
