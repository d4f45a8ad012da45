#pragma once

#include "core/dtype.h"

namespace crema {

// Calls body<From, To>(). The two dtypes are equal, or one is the other's Real type.
template <class Body>
void VisitConversion(DType from, DType to, Body&& body) {
  const bool narrows = SizeOf(to) < SizeOf(from);
  VisitType(narrows ? to : from, [&]<class T>() {
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ for the 16-bit types.
    if (from == to) {
      body.template operator()<T, T>();
    } else if (narrows) {
      body.template operator()<Real<T>, T>();
    } else {
      body.template operator()<T, Real<T>>();
    }
  });
}

}  // namespace crema
