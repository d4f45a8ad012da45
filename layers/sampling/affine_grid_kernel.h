// The sampling coordinates, or places, (N, 2, rows, columns) that an affine map sends a grid to.
// With r and c in [-1, 1), (u, v) = θ·(r, c, 1), and the place is ((u + 1)·height / 2, (v +
// 1)·width / 2).
#pragma once

#include <array>

#include "backend/kernel.h"

namespace crema {

struct AffineGrid {
  std::array<double, 6> given;  // The entries of θ that the settings fix, row by row.
  std::array<int, 6> source;    // Each entry's index in a sample's thetas, or -1 if it is given.
  int learned;                  // The number of entries that each sample supplies.
  int64_t height, width, rows, columns;

  CREMA_HOST_DEVICE int64_t positions() const { return rows * columns; }
  CREMA_HOST_DEVICE double HalfSide(int64_t axis) const {
    return double(axis ? width : height) / 2;
  }
  // Returns r, c or 1: the factor of one column of θ at this position.
  CREMA_HOST_DEVICE double Factor(int column, int64_t position) const {
    const int64_t row = position / columns;
    if (column == 0) return 2 * double(row) / double(rows) - 1;
    return column == 1 ? 2 * double(position % columns) / double(columns) - 1 : 1;
  }
};

template <class T>
struct PlaceAffineGrid {
  AffineGrid grid;
  const T* thetas;
  T* places;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t sample = i / grid.positions() / 2, axis = i / grid.positions() % 2;
    double sum = 1;
    // A GPU keeps the grid's arrays in registers only if their indices are constants.
    for (int column = 0; column < 3; ++column) {
      const int source = axis == 0 ? grid.source[column] : grid.source[3 + column];
      const double given = axis == 0 ? grid.given[column] : grid.given[3 + column];
      const double theta = source < 0 ? given : thetas[sample * grid.learned + source];
      sum += theta * grid.Factor(column, i % grid.positions());
    }
    places[i] = T(sum * grid.HalfSide(axis));
  }
};
CREMA_REAL_KERNEL(PlaceAffineGrid);

// Each row of the launch sums the gradient of one of a sample's six entries of θ.
template <class T>
struct AffineGridBackward {
  AffineGrid grid;
  const T* dplaces;
  Sink<T> dthetas;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int entry = static_cast<int>(row % 6), source = grid.source[entry];
    if (source < 0) return;
    const T* own = dplaces + row / 3 * grid.positions();
    const double sum = SumOver(team, 0, grid.positions(),
                               [&](int64_t i) { return own[i] * grid.Factor(entry % 3, i); });
    if (team.rank() == 0)
      dthetas.Put(row / 6 * grid.learned + source, T(sum * grid.HalfSide(entry / 3)));
  }
};
CREMA_REAL_KERNEL(AffineGridBackward);

}  // namespace crema
