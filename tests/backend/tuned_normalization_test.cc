#include "tests/backend/tuned_test.h"

#include <map>
#include <string>

#include "backend/normalization.h"
#include "core/check.h"

namespace crema::cpu {
namespace {

// Everything that a normalization reads or writes. An empty array is passed as null.
struct Operands {
  std::map<std::string, Values> arrays;
  bool accumulates_dx, accumulates_dresidual;

  float* operator[](const std::string& name) {
    return arrays[name].empty() ? nullptr : arrays[name].data();
  }

  void Run(NormalizationOp& op, const NormalizationSpec& spec) {
    Operands& at = *this;
    const NormalizationWeights weights{at["mean"], at["variance"], at["correction"], at["scale"],
                                       at["bias"]};
    op.Forward(at["x"], weights, at["residual"], at["y"]);
    op.Backward(at["x"], spec.relu_slope ? at["y"] : nullptr, at["dy"], weights,
                {{at["dx"], accumulates_dx, spec.maps.pixel_stride},
                 {at["dresidual"], accumulates_dresidual, spec.residual_stride},
                 at["dscale"],
                 at["dbias"]});
  }
};

class TunedNormalization : public TunedTest {
 protected:
  void Check(const NormalizationSpec& spec, float mean, double tolerance) {
    const int64_t count = spec.maps.count(), channels = spec.maps.channels;
    SCOPED_TRACE(Text(count / channels, " rows of ", channels));
    const auto often = [&](int64_t size) { return Between(0, 3) > 0 ? size : 0; };
    Operands want{{}, Coin(), Coin()};
    want.arrays = {
        {"x", Random(count, mean)},
        {"residual", Random(spec.residual ? count : 0)},
        {"y", Prior(count, false)},
        {"mean", Random(channels)},
        {"variance", Random(channels, 2)},
        {"correction", Random(1, 2)},
        {"scale", Random(often(channels))},
        {"bias", Random(often(channels))},
        {"dy", Random(count)},
        {"dx", Prior(often(count), want.accumulates_dx)},
        {"dresidual", Prior(spec.residual ? often(count) : 0, want.accumulates_dresidual)},
        {"dscale", Random(often(channels))},
        {"dbias", Random(often(channels))}};
    NormalizationSpec strided = spec;
    strided.maps.pixel_stride = AnyStride(channels);
    strided.y_stride = AnyStride(channels);
    strided.residual_stride = spec.residual ? AnyStride(channels) : 0;
    const auto spread = [&](Operands operands) {
      for (const auto& [name, stride] :
           {std::pair<std::string, int64_t>{"x", strided.maps.pixel_stride},
            {"y", strided.y_stride},
            {"residual", strided.residual_stride}}) {
        for (Values* values : {&operands.arrays[name], &operands.arrays["d" + name]})
          *values = Spread(*values, channels, stride, kUntouched);
      }
      return operands;
    };
    Operands got = spread(want);

    CpuDevice device(AnyThreads(), true);
    PoisonScratch(device);
    const auto tuned = device.TunedNormalization(strided);
    ASSERT_TRUE(tuned);
    got.Run(*tuned, strided);
    want.Run(*PrepareNormalization(plain_, spec), spec);
    want = spread(want);
    for (const auto& [name, values] : want.arrays) {
      EXPECT_TRUE(Close(got.arrays[name], values, tolerance)) << name;
    }
  }
};

TEST_P(TunedNormalization, MatchesReference) {
  for (int i = 0; i < 200; ++i) {
    const auto slope = OneOf<std::optional<float>>({std::nullopt, 0.0f, 0.1f});
    Check({.maps = {Between(1, 3), OneOf({1, 3, 16, 21, 70}), OneOf({1, 7, 50, 333}),
                    Layout::kChannelsLast},
           .statistics = OneOf({Statistics::kNone, Statistics::kBatch, Statistics::kGlobal}),
           .eps = 1e-2f,
           .decay = 0.9f,
           .residual = Coin(),
           .relu_slope = slope,
           .backward = true,
           .ceiling = slope == 0.0f && Coin() ? 0.5f : INFINITY},
          0, 1e-5);
  }
}

// At a mean of 10⁴, the plain sum of squares would lose every digit of a variance of 1/3.
TEST_P(TunedNormalization, StaysAccurateWhenTheMeanDwarfsTheSpread) {
  Check({.maps = {8, 19, 2500, Layout::kChannelsLast},
         .statistics = Statistics::kBatch,
         .eps = 1e-5f,
         .backward = true},
        1e4f, 1e-5);
}

TEST_P(TunedNormalization, KeepsNaNBelowACeiling) {
  CpuDevice device(1, true);
  const auto tuned = device.TunedNormalization({.maps = {1, 19, 1, Layout::kChannelsLast},
                                                .statistics = Statistics::kNone,
                                                .relu_slope = 0.0f,
                                                .ceiling = 6});
  const Values x(19, kPoison);
  Values y(19);
  tuned->Forward(x.data(), {}, nullptr, y.data());
  for (const float value : y) EXPECT_TRUE(std::isnan(value));
}

CREMA_TEST_ON_EVERY_TARGET(TunedNormalization);

}  // namespace
}  // namespace crema::cpu
