// The GPU's operations, in each precision, against the CPU's reference ones in float64. Each also
// checks which kernel ran, since a fallback would give the same numbers.
#include <gtest/gtest.h>

#include <array>

#include "backend/convolution.h"
#include "backend/normalization.h"
#include "backend/pooling.h"
#include "core/check.h"
#include "tests/gpu/machine.h"
#include "tests/gpu/trial.h"
#include "tests/gpu/windows.h"
#include "tests/support/activations.h"
#include "tests/support/random_choices.h"

namespace crema::testing {
namespace {

struct Accuracy {
  const char* precision;
  double tolerance;
};

class GpuOperation : public ::testing::TestWithParam<Accuracy>, protected RandomChoices {
 protected:
  // The scenario returns the name of its method, and this returns the GPU's.
  template <class Scenario>
  std::string Compare(const Scenario& scenario) {
    const unsigned seed = random_();
    Trial got(gpu_, seed), want(cpu_, seed);
    std::string method = scenario(got);
    scenario(want);
    got.ExpectResultsNear(want, GetParam().tolerance);
    return method;
  }

  void CompareConvolution(ConvolutionSpec spec) {
    spec.bias = Coin();
    spec.residual = Coin();
    spec.relu_slope = OneOf<std::optional<float>>({std::nullopt, 0.0f, 0.0f, 0.25f});
    const std::string method = CompareConvolutionWithEpilogue(spec);
    if (spec.engine == Engine::kOwn) {
      EXPECT_EQ(method, "im2col");
    } else if (IsOrdinary(spec)) {
      EXPECT_TRUE(method.starts_with("cuDNN") || method.starts_with("cuBLAS")) << method;
    }
  }

  // Returns the GPU's method.
  std::string CompareConvolutionWithEpilogue(ConvolutionSpec spec) {
    spec.format.layout = Layout::kChannelsLast;
    spec.data_gradient = spec.filter_gradient = true;
    const bool scaled = Coin(), accumulate = Coin(), is_gated = Between(0, 3) == 0;
    SCOPED_TRACE(Text(spec.batch, " images, ", spec.in_channels, " to ", spec.out_channels, " in ",
                      spec.groups, " groups ", spec.window));
    return Compare([&](Trial& t) {
      spec.format.dtype = t.dtype();
      const int64_t inputs = spec.input().count(), outputs = spec.output().count();
      const int64_t filters = spec.out_channels, weights = filters * spec.fan_in();
      const void *x = t.Operand(inputs, t.dtype()), *dy = t.Operand(outputs, t.dtype());
      WeightCache cache;
      const Filter filter{t.Operand(weights, t.real()), 1, cache};
      // The second stage is more than any library fuses.
      std::array<PointwiseStage, 2> stages;
      if (scaled) stages[0].scale = t.Operand(filters, t.real());
      // A bias may begin anywhere in a buffer.
      if (spec.bias)
        stages[0].bias =
            static_cast<std::byte*>(t.Operand(1 + filters, t.real())) + SizeOf(t.real());
      if (spec.residual) stages[0].addend = t.Operand(outputs, t.dtype());
      if (spec.relu_slope) stages[0].activation = *spec.relu_slope > 0 ? &kLeakyRelu : &kRelu;
      stages[1] = {.gate = t.Operand(spec.batch * filters, t.dtype()), .activation = &kSigmoid};
      const auto op = PrepareConvolution(t.device(), spec);
      op->Forward(x, filter, {}, {stages.data(), is_gated ? 2U : 1U},
                  t.Result("y", outputs, t.dtype()).data);
      op->BackwardData(dy, {filter.weights, 2, cache}, {},
                       t.Result("dx", inputs, t.dtype(), accumulate));
      op->BackwardFilter(x, dy, t.Result("dw", weights, t.real(), true).data);
      op->BackwardBias(dy, t.Result("db", filters, t.real(), true).data);
      return op->name();
    });
  }

  void CompareNormalization(NormalizationSpec spec, double mean) {
    spec.eps = 0.01;
    spec.decay = 0.5;
    spec.residual = Coin();
    spec.backward = true;
    const bool affine = Coin(), accumulate = Coin();
    SCOPED_TRACE(Text(spec.maps.batch, 'x', spec.maps.channels, 'x', spec.maps.positions));
    const std::string method = Compare([&](Trial& t) {
      spec.dtype = t.dtype();
      const int64_t count = spec.maps.count(), channels = spec.maps.channels;
      const auto per_channel = [&](const char* name, double around) {
        return t.Result(name, channels, t.real(), true, around).data;
      };
      NormalizationWeights weights{per_channel("mean", 0), per_channel("variance", 2),
                                   t.Result("correction", 1, t.real(), true, 2).data};
      NormalizationGradients gradients{t.Result("dx", count, t.dtype(), accumulate)};
      if (affine) {
        // The offsets keep the rectifier's input off zero, where rounding would decide.
        weights.scale = per_channel("scale", 0.37);
        weights.bias = per_channel("bias", 0.0123);
        gradients.scale = per_channel("dscale", 0);
        gradients.bias = per_channel("dbias", 0);
      }
      if (spec.residual) gradients.residual = t.Result("dresidual", count, t.dtype(), !accumulate);
      const void *x = t.Operand(count, t.dtype(), mean), *dy = t.Operand(count, t.dtype());
      const void* residual = spec.residual ? t.Operand(count, t.dtype()) : nullptr;
      void* y = t.Result("y", count, t.dtype()).data;
      const auto op = PrepareNormalization(t.device(), spec);
      op->Forward(x, weights, residual, y);
      op->Backward(x, spec.relu_slope ? y : nullptr, dy, weights, gradients);
      return op->name();
    });
    const char* own = gpu_.dtype == DType::kFloat64 ? "reference" : "fused";
    EXPECT_EQ(method, spec.engine == Engine::kCudnn ? "cuDNN" : own);
  }

  FeatureMaps RandomMaps() {
    return {Between(2, 4), OneOf({1, 3, 8, 20, 24, 64, 264}), OneOf({1, 9, 49, 300}),
            Layout::kChannelsLast};
  }

  Context gpu_ = Context::Create({.gpu = 0, .precision = ParsePrecision(GetParam().precision)});
  Context cpu_ = Context::Create({.precision = Precision::kFloat64, .optimize = false});
};

TEST_P(GpuOperation, ConvolvesAnyWindow) {
  for (int round = 0; round < 24; ++round) {
    const int groups = OneOf({1, 1, 1, 2, 8});
    CompareConvolution({.batch = Between(1, 3),
                        .in_channels = groups * OneOf({1, 3, groups > 1 ? 1 : 8}),
                        .out_channels = groups * OneOf({1, 2, groups > 1 ? 1 : 16}),
                        .groups = groups,
                        .window = RandomWindow(),
                        .engine = round % 4 == 0 ? Engine::kOwn : Engine::kDefault});
  }
}

TEST_P(GpuOperation, ConvolvesNarrowFirstLayers) {
  for (const auto& [kernel, stride] : {std::pair{7, 2}, {3, 2}, {3, 1}, {11, 4}, {5, 1}, {2, 3}}) {
    const Window window{{}, RandomAxis(20, kernel, stride, 1), RandomAxis(20, kernel, stride, 1)};
    CompareConvolution(
        {.batch = 2, .in_channels = Between(1, 4), .out_channels = 8, .window = window});
  }
}

// The test device's fused engine is slow for a 1×1 kernel, and quick for any other.
TEST_P(GpuOperation, TimesThePlansFusedAndUnfused) {
  for (const int kernel : {1, 2}) {
    const int side = 64 / kernel;
    const WindowAxis axis{side + kernel - 1, side, kernel};
    const std::string method = CompareConvolutionWithEpilogue({.in_channels = 64,
                                                               .out_channels = 64,
                                                               .window = {{}, axis, axis},
                                                               .bias = true,
                                                               .relu_slope = 0.0f});
    if (IsOnTestDevice()) {
      EXPECT_EQ(method.ends_with("fused"), kernel > 1) << method;
    }
  }
}

TEST_P(GpuOperation, Normalizes) {
  for (int round = 0; round < 24; ++round) {
    const Statistics statistics =
        OneOf({Statistics::kBatch, Statistics::kBatch, Statistics::kGlobal, Statistics::kNone});
    CompareNormalization({.maps = RandomMaps(),
                          .statistics = statistics,
                          .relu_slope = OneOf<std::optional<float>>({std::nullopt, 0.0f, 0.25f})},
                         0);
  }
}

TEST_P(GpuOperation, NormalizesWithCudnn) {
  for (int round = 0; round < 8; ++round) {
    // cuDNN rounds its result before the rectifier sees it, which in 16 bits can change a sign.
    const bool rectifies = SizeOf(gpu_.dtype) > 2 && Coin();
    CompareNormalization({.maps = RandomMaps(),
                          .engine = Engine::kCudnn,
                          .statistics = Statistics::kBatch,
                          .relu_slope = rectifies ? std::optional(0.0f) : std::nullopt},
                         0);
  }
}

TEST_P(GpuOperation, KeepsTheSpreadUnderALargeMean) {
  CompareNormalization(
      {.maps = {8, 16, 2000, Layout::kChannelsLast}, .statistics = Statistics::kBatch},
      SizeOf(gpu_.dtype) > 2 ? 200 : 6);
}

TEST_P(GpuOperation, Pools) {
  for (int round = 0; round < 30; ++round) {
    PoolingSpec spec{Between(1, 3),
                     OneOf({1, 3, 8, 40}),
                     RandomWindow(),
                     {.layout = Layout::kChannelsLast},
                     OneOf({PoolMethod::kMax, PoolMethod::kAverage}),
                     true};
    for (WindowAxis* axis : {&spec.window.depth, &spec.window.height, &spec.window.width}) {
      // Every window has a tap in the image. Every fifth covers it.
      axis->dilation = 1;
      axis->pad = axis->pad_end = round % 5 == 0 ? 0 : std::min(axis->pad, axis->kernel - 1);
      axis->kernel = round % 5 == 0 ? axis->input : std::min(axis->kernel, axis->input + axis->pad);
      axis->output = (axis->input + 2 * axis->pad - axis->kernel) / axis->stride + 1;
    }
    const bool accumulate = Coin();
    SCOPED_TRACE(Text(spec.channels, " channels ", spec.window));
    const std::string method = Compare([&](Trial& t) {
      spec.format.dtype = t.dtype();
      const int64_t inputs = spec.input().count(), outputs = spec.output().count();
      const void *x = t.Operand(inputs, t.dtype()), *dy = t.Operand(outputs, t.dtype());
      const auto op = PreparePooling(t.device(), spec);
      op->Forward(x, t.Result("y", outputs, t.dtype()).data);
      op->Backward(dy, t.Result("dx", inputs, t.dtype(), accumulate));
      return op->name();
    });
    EXPECT_EQ(method, spec.window.depth == WindowAxis{} ? "packed" : "reference");
  }
}

TEST_P(GpuOperation, ConvertsFormats) {
  for (int round = 0; round < 16; ++round) {
    const FeatureMaps maps = RandomMaps();
    const Shape shape{maps.batch, maps.channels, maps.positions * Between(1, 3)};
    const bool accumulate = Coin();
    const std::string method = Compare([&](Trial& t) {
      std::array formats{Format{t.real()}, Format{t.dtype(), Layout::kChannelsLast}};
      const Format from = formats[round % 2], to = formats[1 - round % 2];
      const Tensor source{t.Operand(shape.count(), from.dtype), shape, from.dtype, from.layout};
      const Destination result = t.Result("to", shape.count(), to.dtype, accumulate);
      if (t.device().TunedConvert(source, to, result)) return "tiled";
      Convert(t.device(), source, to, result);
      return "reference";
    });
    EXPECT_EQ(method, shape[1] > 1 && shape[2] > 1 ? "tiled" : "reference");
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuOperation,
                         ::testing::Values(Accuracy{"fp32", 2e-5}, Accuracy{"tf32", 2e-3},
                                           Accuracy{"bf16", 1e-2}, Accuracy{"fp16", 2e-3},
                                           Accuracy{"fp64", 1e-11}),
                         [](const auto& info) { return info.param.precision; });

}  // namespace
}  // namespace crema::testing
