#pragma once

#include <cstdint>

#include "core/host_device.h"
#include "core/shape.h"

namespace crema {

// An NCHW tensor seen as rows that run along one axis: (outer, length, inner).
struct AxisRows {
  int64_t outer, length, inner;

  static AxisRows Along(const Shape& shape, int axis) {
    return {shape.count(0, axis), shape[axis], shape.count(axis + 1)};
  }

  CREMA_HOST_DEVICE int64_t rows() const { return outer * inner; }
  // Returns the offset of the row's first value. The others follow `inner` apart.
  CREMA_HOST_DEVICE int64_t Start(int64_t row) const {
    return row / inner * length * inner + row % inner;
  }

  // Calls body(offset) for this thread's share of a row.
  template <class Team, class Body>
  CREMA_HOST_DEVICE void ForOwnOffsets(int64_t row, const Team& team, Body body) const {
    const int64_t start = Start(row);
    for (int64_t i = team.rank(); i < length; i += team.size()) body(start + i * inner);
  }
};

}  // namespace crema
