#pragma once

#include "backend/kernel.h"

namespace crema {

struct WeightedSum {
  float first, second;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T a, T b) const {
    return T(first) * a + T(second) * b;
  }
};
CREMA_MAP(WeightedSum);

struct Larger {
  template <class T>
  CREMA_HOST_DEVICE T operator()(T best, T rival) const {
    return best > rival ? best : rival;
  }
};
CREMA_MAP(Larger);

// Updates the running argmax `winner` with `rival`, which is from bottom number `index`. As in
// Caffe, the second bottom wins a tie with the first, and later ones lose theirs.
struct UpdateWinner {
  int index;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T best, T rival, T winner) const {
    if (index == 1) return best > rival ? 0 : 1;
    return rival > best ? T(index) : winner;
  }
};
CREMA_MAP(UpdateWinner);

struct IfWinner {
  int index;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T dy, T winner) const {
    return winner == T(index) ? dy : 0;
  }
};
CREMA_MAP(IfWinner);

}  // namespace crema
