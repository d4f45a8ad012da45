#include "backend/cpu/convolution/tuned_convolution.h"

#include "core/check.h"
#include "tests/backend/tuned_test.h"

namespace crema::cpu {
namespace {

const float* OrNull(const Values& values) { return values.empty() ? nullptr : values.data(); }

struct Inputs {
  Values x, weights, scale, bias, residual, dy;
  bool accumulate;
};

struct Results {
  Values y, dx, dw, db;
  bool operator==(const Results&) const = default;
};

Results Compute(ConvolutionOp& op, const ConvolutionSpec& spec, const Inputs& in, Results out,
                WeightCache& cache, uint64_t version) {
  op.Forward(in.x.data(), {in.weights.data(), OrNull(in.scale), version, cache}, OrNull(in.bias),
             OrNull(in.residual), out.y.data());
  op.BackwardData(in.dy.data(), {in.weights.data(), nullptr, version, cache},
                  {out.dx.data(), in.accumulate});
  if (spec.filter_gradient) op.BackwardFilter(in.x.data(), in.dy.data(), out.dw.data());
  op.BackwardBias(in.dy.data(), out.db.data());
  return out;
}

class TunedConvolution : public TunedTest {
 protected:
  // A random epilogue. Without the filter's gradient, the weights go through the cache.
  ConvolutionSpec Spec(int batch, int groups, int inputs, int filters, const Window& window) {
    return {.batch = batch,
            .in_channels = groups * inputs,
            .out_channels = groups * filters,
            .groups = groups,
            .window = window,
            .format = kChannelsLast,
            .bias = Coin(),
            .residual = Coin(),
            .relu_slope = OneOf<std::optional<float>>({std::nullopt, 0.0f, 0.1f}),
            .data_gradient = true,
            .filter_gradient = Between(0, 3) > 0};
  }

  static Window Square(int height, int width, int kernel, int stride) {
    const auto axis = [&](int input) -> WindowAxis {
      return {input, (input - 1) / stride + 1, kernel, stride, 1, kernel / 2, kernel / 2};
    };
    return {.height = axis(height), .width = axis(width)};
  }

  void Check(const ConvolutionSpec& spec) {
    CpuDevice device(AnyThreads(), true);
    const auto tuned = MakeConvolution(device, spec);
    SCOPED_TRACE(Text(tuned->name(), " on ", device.pool().size(), " threads: ", spec.batch, " of ",
                      spec.in_channels, " to ", spec.out_channels, " in ", spec.groups, " groups, ",
                      spec.window));
    const int64_t inputs = spec.input().count(), outputs = spec.output().count();
    const int64_t filters = spec.out_channels, weights = filters * spec.fan_in();
    const Inputs in{Random(inputs),
                    Random(weights),
                    Random(Coin() ? filters : 0),
                    Random(spec.bias ? filters : 0),
                    Random(spec.residual ? outputs : 0),
                    Random(outputs),
                    Coin()};
    const Results prior{Prior(outputs, false), Prior(inputs, in.accumulate), Random(weights),
                        Random(filters)};
    WeightCache cache;
    const Results want = Compute(*PrepareConvolution(plain_, spec), spec, in, prior, cache, 1);

    Inputs stale = in;  // A new version must replace whatever these leave in the cache.
    stale.weights.assign(weights, kPoison);
    Compute(*tuned, spec, stale, prior, cache, 1);
    PoisonScratch(device);
    const uint64_t releases = device.releases();
    const Results got = Compute(*tuned, spec, in, prior, cache, 2);
    EXPECT_TRUE(Close(got.y, want.y));
    EXPECT_TRUE(Close(got.dx, want.dx));
    EXPECT_TRUE(Close(got.dw, want.dw));
    EXPECT_TRUE(Close(got.db, want.db));
    EXPECT_TRUE(Compute(*tuned, spec, in, prior, cache, 2) == got) << "it does not repeat";
    EXPECT_EQ(device.releases(), releases) << "a steady step allocates";
  }
};

TEST_P(TunedConvolution, GemmMatchesPlain) {
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    const int batch = Between(1, 3), groups = OneOf({1, 1, 2, 3});
    const int inputs = OneOf({1, 3, 8, 17}), filters = OneOf({2, 5, 16, 35});
    Check(Spec(batch, groups, inputs, filters, RandomWindow()));
  }
}

TEST_P(TunedConvolution, GemmOfManyBlocksMatchesPlain) {
  for (int i = 0; i < 2; ++i) {
    Check(Spec(2, 1, 530, 141, Square(9, 7, 1, 1)));
    Check(Spec(1, 1, 131, 70, Square(11, 13, 3, 2)));
    Check(Spec(3, 1, 3, 20, Square(45, 38, 7, 2)));
    Check(Spec(2, 2, 64, 130, Square(8, 9, 1, 2)));
  }
}

TEST_P(TunedConvolution, DepthwiseMatchesPlain) {
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    const int batch = Between(1, 3), channels = OneOf({1, 3, 16, 21, 40});
    Check(Spec(batch, channels, 1, 1, RandomWindow()));
  }
  Check(Spec(2, 35, 1, 1, Square(30, 41, 3, 1)));
}

CREMA_TEST_ON_EVERY_TARGET(TunedConvolution);

}  // namespace
}  // namespace crema::cpu
