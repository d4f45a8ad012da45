#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>
#include <ostream>
#include <random>

#include "core/window.h"

namespace crema {

inline std::ostream& operator<<(std::ostream& out, const Window& window) {
  for (const WindowAxis& axis : {window.depth, window.height, window.width}) {
    out << "[" << axis.input << " to " << axis.output << ", kernel " << axis.kernel << ", stride "
        << axis.stride << ", dilation " << axis.dilation << ", pad " << axis.pad << "+"
        << axis.pad_end << "]";
  }
  return out;
}

// Seeded choices of sizes and settings, for a fixture to inherit.
class RandomChoices {
 protected:
  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool Coin() { return Between(0, 1) == 1; }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // An axis with the given window and a random size and padding.
  WindowAxis RandomAxis(int most_input, int kernel, int stride, int dilation) {
    WindowAxis axis{.kernel = kernel, .stride = stride, .dilation = dilation};
    const int span = static_cast<int>(axis.span());
    axis.pad = Coin() ? span / 2 : Between(0, span);
    axis.pad_end = Coin() ? axis.pad : Between(0, span);
    axis.input = std::max(Between(1, most_input), span - axis.pad - axis.pad_end);
    axis.output = (axis.input + axis.pad + axis.pad_end - span) / stride + 1;
    return axis;
  }

  Window RandomWindow() {
    const int axes = OneOf({1, 2, 2, 2, 3});
    const auto axis = [&] {
      const int kernel = Between(1, axes == 3 ? 3 : 5), stride = OneOf({1, 1, 2, 3});
      return RandomAxis(axes == 3 ? 5 : axes == 2 ? 14 : 60, kernel, stride, OneOf({1, 1, 1, 2}));
    };
    return {axes > 2 ? axis() : WindowAxis{}, axes > 1 ? axis() : WindowAxis{}, axis()};
  }

  // --gtest_random_seed=N gives other cases.
  std::mt19937 random_{2026U + GTEST_FLAG_GET(random_seed)};
};

}  // namespace crema
