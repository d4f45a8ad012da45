// Element types, known at run time and dispatched at the kernel.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/half.h"

namespace crema {

enum class DType { kFloat32, kFloat64, kBFloat16, kFloat16 };

// The type that arithmetic on T is done in. Weights, statistics and losses are stored in it.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Calls body<T>() with T the C++ type of `dtype`. Like every switch over an enum here, it has no
// default, so the compiler finds the places that a new type needs.
template <class Body>
constexpr decltype(auto) VisitType(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::kFloat32:
      return body.template operator()<float>();
    case DType::kFloat64:
      return body.template operator()<double>();
    case DType::kBFloat16:
      return body.template operator()<BFloat16>();
    case DType::kFloat16:
      return body.template operator()<Float16>();
  }
  __builtin_unreachable();
}

constexpr size_t SizeOf(DType dtype) {
  return VisitType(dtype, []<class T>() { return sizeof(T); });
}

constexpr DType RealOf(DType dtype) {
  return VisitType(dtype, []<class T>() {
    return std::is_same_v<Real<T>, double> ? DType::kFloat64 : DType::kFloat32;
  });
}

// Calls body<T>() with T the C++ type of RealOf(dtype).
template <class Body>
decltype(auto) VisitReal(DType dtype, Body&& body) {
  if (RealOf(dtype) == DType::kFloat64) return body.template operator()<double>();
  return body.template operator()<float>();
}

}  // namespace crema
