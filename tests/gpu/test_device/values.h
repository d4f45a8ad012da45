#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace test_device {

// An array of any type, read and written as doubles.
struct Values {
  const void* data;
  crema::DType dtype;

  double operator[](int64_t index) const {
    return crema::VisitType(dtype, [&]<class T>() -> double {
      return static_cast<crema::Real<T>>(static_cast<const T*>(data)[index]);
    });
  }

  void Set(int64_t index, double value) const {
    crema::VisitType(dtype, [&]<class T>() {
      static_cast<T*>(const_cast<void*>(data))[index] = T(static_cast<crema::Real<T>>(value));
    });
  }
};

}  // namespace test_device
