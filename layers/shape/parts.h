#pragma once

#include <vector>

#include "ops/copy.h"

namespace crema {

// Where each of `parts` lies in `whole`, which is them joined along one axis.
inline std::vector<View> PlacesOf(const std::vector<Tensor>& parts, const Tensor& whole, int axis) {
  std::vector<View> places;
  int64_t first = 0;
  for (const Tensor& part : parts) {
    places.push_back(View(whole).Narrow(axis, first, part.shape[axis]));
    first += part.shape[axis];
  }
  return places;
}

}  // namespace crema
