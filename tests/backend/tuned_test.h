// What the tests of the tuned operations share.
#pragma once

#include "backend/cpu/simd/targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <limits>
#include <ostream>
#include <random>
#include <vector>

#include "backend/cpu/cpu_device.h"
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

}  // namespace crema

namespace crema::cpu {

using Values = std::vector<float>;

inline constexpr float kPoison = std::numeric_limits<float>::quiet_NaN();
inline constexpr Format kChannelsLast{DType::kFloat32, Layout::kChannelsLast};

// Whether ‖got - want‖ ≤ tolerance·‖want‖. A NaN fails.
inline testing::AssertionResult Close(const Values& got, const Values& want,
                                      double tolerance = 1e-5) {
  double error = 0, size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error += std::pow(double{got[i]} - want[i], 2);
    size += std::pow(double{want[i]}, 2);
  }
  // The floor is for the odd result that is one value, and happens to cancel.
  if (std::sqrt(error) <= tolerance * (std::sqrt(size) + 1)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << std::sqrt(error) << " in " << std::sqrt(size);
}

// Runs a test on each instruction set that this machine has.
class TunedTest : public testing::TestWithParam<int64_t> {
 protected:
  TunedTest() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~TunedTest() override { hwy::SetSupportedTargetsForTest(0); }

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool Coin() { return Between(0, 1) == 1; }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  int AnyThreads() { return OneOf({1, 2, 3, 7}); }

  Values Random(int64_t count, float mean = 0) {
    Values values(count);
    for (float& value : values) value = mean + static_cast<float>(random_()) * 0x1p-31f - 1;
    return values;
  }
  // What a result holds beforehand: if it is to be assigned, nothing that could pass for one.
  Values Prior(int64_t count, bool accumulate) {
    return accumulate ? Random(count) : Values(count, kPoison);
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

  // Leaves NaN in the scratch, so that reading what was never written shows.
  static void PoisonScratch(Device& device) {
    constexpr int kCount = 1 << 17;
    std::fill_n(static_cast<float*>(device.Scratch(kCount * sizeof(float))), kCount, kPoison);
  }

  CpuDevice plain_{1, /*tuned=*/false};
  std::mt19937 random_{2026};
};

#define CREMA_TEST_ON_EVERY_TARGET(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace crema::cpu
