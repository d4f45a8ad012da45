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

// Whether `rival`, which is from bottom number `index`, replaces the running maximum. As in Caffe,
// the second bottom wins a tie with the first, and later ones lose theirs. A NaN counts as a tie.
template <class T>
CREMA_HOST_DEVICE bool Wins(T rival, int index, T best) {
  return index == 1 ? !(best > rival) : rival > best;
}

struct Larger {
  int index;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T best, T rival) const {
    return Wins(rival, index, best) ? rival : best;
  }
};
CREMA_MAP(Larger);

// Updates the running argmax `winner`, which holds nothing yet when `index` is 1.
struct UpdateWinner {
  int index;
  template <class T>
  CREMA_HOST_DEVICE T operator()(T best, T rival, T winner) const {
    return Wins(rival, index, best) ? T(index) : index == 1 ? 0 : winner;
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
