// What the tests of the tuned operations share.
#pragma once

#include "backend/cpu/simd/targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <limits>

#include <vector>

#include "backend/cpu/cpu_device.h"
#include "tests/support/random_choices.h"

namespace crema::cpu {

using Values = std::vector<float>;

inline constexpr float kPoison = std::numeric_limits<float>::quiet_NaN();
inline constexpr Format kChannelsLast{DType::kFloat32, Layout::kChannelsLast};

// Whether ‖got - want‖ ≤ tolerance·(‖want‖ + 1). A NaN fails.
inline testing::AssertionResult Close(const Values& got, const Values& want,
                                      double tolerance = 1e-5) {
  double error = 0, size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error += std::pow(double{got[i]} - want[i], 2);
    size += std::pow(double{want[i]}, 2);
  }
  // The 1 allows for a result that is a single value, whose terms happen to cancel.
  if (std::sqrt(error) <= tolerance * (std::sqrt(size) + 1)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << std::sqrt(error) << " in " << std::sqrt(size);
}

// Returns the pixels of `dense` spaced `stride` values apart, with the value `gap` in between. A
// stride of 0 leaves them dense.
inline Values Spread(const Values& dense, int64_t channels, int64_t stride, float gap = kPoison) {
  if (stride == 0 || dense.empty()) return dense;
  const int64_t pixels = std::ssize(dense) / channels;
  Values spread((pixels - 1) * stride + channels, gap);
  for (int64_t i = 0; i < pixels; ++i)
    std::copy_n(&dense[i * channels], channels, &spread[i * stride]);
  return spread;
}
// The value that the gaps of a strided result must hold both before and after an operation.
inline constexpr float kUntouched = 0.0625f;

// Runs a test on each instruction set that this machine has.
class TunedTest : public testing::TestWithParam<int64_t>, protected RandomChoices {
 protected:
  TunedTest() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~TunedTest() override { hwy::SetSupportedTargetsForTest(0); }

  int AnyThreads() { return OneOf({1, 2, 3, 7}); }
  int64_t AnyStride(int64_t channels) { return Coin() ? 0 : channels + OneOf({1, 5, 16}); }

  Values Random(int64_t count, float mean = 0) {
    Values values(count);
    for (float& value : values) value = mean + static_cast<float>(random_()) * 0x1p-31f - 1;
    return values;
  }
  // Returns a result's initial contents: random values to accumulate into, or else NaN, so that an
  // element that is never assigned shows.
  Values Prior(int64_t count, bool accumulate) {
    return accumulate ? Random(count) : Values(count, kPoison);
  }

  // Leaves NaN in the scratch, so that reading what was never written shows.
  static void PoisonScratch(CpuDevice& device) {
    constexpr int kCount = 1 << 17;
    std::fill_n(static_cast<float*>(device.Scratch(kCount * sizeof(float))), kCount, kPoison);
    const auto own = device.ThreadScratch(kCount);
    for (int thread = 0; thread < device.pool().size(); ++thread)
      std::fill_n(own[thread], kCount, kPoison);
  }

  CpuDevice plain_{1, /*tuned=*/false};
};

#define CREMA_TEST_ON_EVERY_TARGET(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace crema::cpu
