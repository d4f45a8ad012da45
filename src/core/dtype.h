// Element types. They are run-time values, which become C++ types only where a kernel is called.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <type_traits>

#include "core/half.h"

namespace crema {

enum class DType {
  kFloat32,
  kFloat64,
  kBFloat16,
  kFloat16,
  kUInt8,  // Quantized values in an int8 plan. Copy is the only portable kernel that takes them.
};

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
    case DType::kUInt8:
      break;
  }
  std::abort();
}

constexpr size_t SizeOf(DType dtype) {
  if (dtype == DType::kUInt8) return 1;
  return VisitType(dtype, []<class T>() { return sizeof(T); });
}

constexpr DType RealOf(DType dtype) { return dtype == DType::kFloat64 ? dtype : DType::kFloat32; }

// Calls body<T>() with T the C++ type of RealOf(dtype).
template <class Body>
decltype(auto) VisitReal(DType dtype, Body&& body) {
  if (RealOf(dtype) == DType::kFloat64) return body.template operator()<double>();
  return body.template operator()<float>();
}

}  // namespace crema
