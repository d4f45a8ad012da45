#pragma once

#include "backend/kernel.h"

namespace crema {

template <class T>
struct AddToEachRow {
  int64_t length;
  const Real<T>* addend;
  T* matrix;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const Sink<T> out{matrix + row * length, true};
    for (int64_t i = team.rank(); i < length; i += team.size()) out.Put(i, addend[i]);
  }
};
CREMA_KERNEL(AddToEachRow);

}  // namespace crema
