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

constexpr DType RealOf(DType dtype) { return dtype == DType::kFloat64 ? dtype : DType::kFloat32; }

constexpr size_t SizeOf(DType dtype) {
  return dtype == DType::kFloat64 ? 8 : dtype == DType::kFloat32 ? 4 : 2;
}

// Calls body<T>() with T the C++ type of RealOf(dtype).
template <class Body>
decltype(auto) VisitReal(DType dtype, Body&& body) {
  if (dtype == DType::kFloat64) return body.template operator()<double>();
  return body.template operator()<float>();
}

// Calls body<T>() with T the C++ type of `dtype`.
template <class Body>
decltype(auto) VisitType(DType dtype, Body&& body) {
  if (dtype == DType::kBFloat16) return body.template operator()<BFloat16>();
  if (dtype == DType::kFloat16) return body.template operator()<Float16>();
  return VisitReal(dtype, body);
}

}  // namespace crema
