// Every int8 kernel against plain integer sums. All scales here are powers of two, so the float
// arithmetic after the sums is exact too, and the results must be equal.
#include "backend/cpu/int8/operations.h"
#include "core/check.h"
#include "tests/backend/tuned_test.h"
#include "tests/support/activations.h"

namespace crema::cpu {
namespace {

constexpr float kWeightStep = 0x1p-7f;

// Channels-last values in one coding. What lies between and after their pixels is marked.
class Stored {
 public:
  Stored(const Values& values, const FeatureMaps& maps, Coding coding)
      : coding_(coding),
        floats_(Spread(values, maps.channels, maps.pixel_stride, kUntouched)),
        bytes_(floats_.size() + kByteOperandSlack, kGap) {
    for (int64_t i = 0; coding && i < maps.count(); ++i)
      bytes_[maps.Offset(i)] = ByteOf(values[i], *coding);
  }

  static uint8_t ByteOf(float value, Quantization q) {
    const float steps = std::nearbyint(value / q.scale + static_cast<float>(q.zero_point));
    return static_cast<uint8_t>(std::clamp(steps, 0.0f, 255.0f));
  }

  void* data() { return coding_ ? static_cast<void*>(bytes_.data()) : floats_.data(); }

  // To within `steps` of a byte, or as many hundred thousandths of a float.
  testing::AssertionResult Equals(const Stored& want, int steps) const {
    for (size_t i = 0; i < (coding_ ? bytes_.size() : floats_.size()); ++i) {
      const double got = coding_ ? bytes_[i] : floats_[i];
      const double wanted = coding_ ? want.bytes_[i] : want.floats_[i];
      if (!(std::abs(got - wanted) <= steps * (coding_ ? 1 : 1e-5 * (1 + std::abs(wanted)))))
        return testing::AssertionFailure() << "value " << i << " is " << got << ", not " << wanted;
    }
    return testing::AssertionSuccess();
  }

 private:
  static constexpr uint8_t kGap = 77;

  Coding coding_;
  Values floats_;
  std::vector<uint8_t> bytes_;
};

// The product in integers, scaled at the end.
Values Convolve(const Int8ConvolutionSpec& spec, const Values& x, const Values& weights) {
  const ConvolutionSpec& g = spec.geometry;
  const int64_t inputs = g.in_channels / g.groups, outputs = g.out_channels / g.groups;
  std::vector<int64_t> sums((spec.is_transposed ? g.input() : g.output()).count());
  for (int64_t pixel = 0; pixel < g.output().pixels(); ++pixel) {
    for (int tap = 0; tap < g.window.taps(); ++tap) {
      const int64_t position = g.window.Source(pixel % g.window.outputs(), tap);
      if (position < 0) continue;
      const int64_t source = pixel / g.window.outputs() * g.window.inputs() + position;
      for (int64_t o = 0; o < g.out_channels; ++o) {
        for (int64_t i = 0; i < inputs; ++i) {
          const int64_t wide = source * g.in_channels + o / outputs * inputs + i;
          const int64_t narrow = pixel * g.out_channels + o;
          const int64_t at =
              spec.has_outputs_last ? i * outputs + o : (o * inputs + i) * g.window.taps() + tap;
          const int value = Stored::ByteOf(x[spec.is_transposed ? narrow : wide], spec.input);
          sums[spec.is_transposed ? wide : narrow] +=
              (value - spec.input.zero_point) * std::lround(weights[at] / kWeightStep);
        }
      }
    }
  }
  Values y;
  y.reserve(sums.size());
  for (const int64_t sum : sums)
    y.push_back(static_cast<float>(sum) * kWeightStep * spec.input.scale);
  return y;
}

class Int8 : public TunedTest {
 protected:
  Values Choices(int64_t count, std::initializer_list<float> choices) {
    Values values(count);
    for (float& value : values) value = OneOf(choices);
    return values;
  }
  Quantization AnyQuantization(float scale) { return {scale, OneOf({0, 3, 128, 255})}; }
  Coding AnyCoding(float scale) { return Between(0, 2) > 0 ? AnyQuantization(scale) : Coding(); }
  Values AnyValues(int64_t count, Quantization q) {
    Values values(count);
    for (float& value : values) value = q.ValueOf(Between(0, 255));
    return values;
  }

  // Whole steps. Each filter reaches 127 of them, so its scale is the step.
  Values AnyWeights(const Int8ConvolutionSpec& spec) {
    const ConvolutionSpec& g = spec.geometry;
    const int64_t inputs = g.in_channels / g.groups, outputs = g.out_channels / g.groups;
    Values weights(g.out_channels * g.fan_in());
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const bool is_first = spec.has_outputs_last ? i < outputs
                            : spec.is_transposed
                                ? i / g.fan_in() % outputs == 0 && i % g.window.taps() == 0
                                : i % (inputs * g.window.taps()) == 0;
      weights[i] =
          kWeightStep * static_cast<float>(is_first ? OneOf({-127, 127}) : Between(-127, 127));
    }
    return weights;
  }

  // Runs `op` with random stages, and expects what those make of `raw` in float32.
  void ExpectStages(Int8Operation& op, const void* x, const Filter& filter, Values raw,
                    const FeatureMaps& maps, const Int8Codings& codings) {
    const auto maybe = [&](const Values& values) {
      return Between(0, 2) == 0 ? values.data() : nullptr;
    };
    const Values scales = Choices(maps.channels, {-1, 0.5, 2}),
                 biases = Choices(maps.channels, {-3, 0.25});
    const Values gates = Choices(maps.batch * maps.channels, {0.5, 1}),
                 slopes = Choices(maps.channels, {0, 0.25});
    const Values addend =
        AnyValues(maps.count(), codings.addend.value_or(Quantization{0.125, 100}));
    std::vector<PointwiseStage> stages(OneOf({0, 1, 1, 1, 2}));
    int steps = 0;
    for (PointwiseStage& stage : stages) {
      stage = {maybe(scales), maybe(biases), maybe(gates), Coin() ? addend.data() : nullptr, 0,
               maybe(slopes)};
      if (!stage.slopes)
        stage.activation =
            OneOf<const Activation*>({nullptr, &kRelu, &kLeakyRelu, &kClip, &kSigmoid});
      if (stage.function()) steps = 1;
    }
    ApplyStages(plain_, stages,
                PointwiseOperands::InPlace(DType::kFloat32, maps.WithStride(0), raw.data()));

    const FeatureMaps addend_maps = maps.WithStride(AnyStride(maps.channels));
    Stored first_addend(addend, addend_maps, codings.addend);
    if (!stages.empty() && stages[0].addend) {
      stages[0].addend = first_addend.data();
      stages[0].addend_stride = addend_maps.pixel_stride;
    }
    Stored got(Values(raw.size(), 1), maps, codings.y);
    op.Run(x, filter, stages, got.data());
    EXPECT_TRUE(got.Equals(Stored(raw, maps, codings.y), steps));
  }

  Int8ConvolutionSpec Spec(int batch, int groups, int inputs, int filters, const Window& window,
                           bool is_transposed = false) {
    const Quantization input = AnyQuantization(0x1p-6f);
    return {.geometry = {.batch = batch,
                         .in_channels = groups * inputs,
                         .out_channels = groups * filters,
                         .groups = groups,
                         .window = window,
                         .format = kChannelsLast,
                         .x_stride = AnyStride(groups * inputs),
                         .y_stride = AnyStride(groups * filters)},
            .is_transposed = is_transposed,
            .codings = {Between(0, 2) > 0 ? input : Coding(), AnyCoding(0.125), AnyCoding(0.25)},
            .input = input};
  }

  // By every method that covers it. A second version of the weights must replace the first.
  void Check(const Int8ConvolutionSpec& spec) {
    const ConvolutionSpec& g = spec.geometry;
    const FeatureMaps from = spec.is_transposed ? g.output() : g.input();
    const FeatureMaps to = spec.is_transposed ? g.input() : g.output();
    CpuDevice device(AnyThreads(), true);
    std::vector<std::unique_ptr<Int8Operation>> ops;
    for (const DotKernel* kernel : DotKernels()) ops.push_back(MakeInt8Gemm(device, spec, *kernel));
    if (Int8DepthwiseCovers(spec)) ops.push_back(MakeInt8Depthwise(device, spec));
    WeightCache cache;
    for (const uint64_t version : {1, 2}) {
      Values x = AnyValues(from.count(), spec.input);
      if (!spec.codings.x) std::ranges::transform(x, x.begin(), [](float v) { return 1.25f * v; });
      const Values weights = AnyWeights(spec), want = Convolve(spec, x, weights);
      Stored stored(x, from, spec.codings.x);
      for (const auto& op : ops) {
        SCOPED_TRACE(Text(op->name(), ": ", g.batch, " of ", g.in_channels, " to ", g.out_channels,
                          " in ", g.groups, " groups, ", g.window,
                          spec.is_transposed ? ", transposed" : ""));
        ExpectStages(*op, stored.data(), {weights.data(), version, cache}, want, to, spec.codings);
      }
    }
  }
};

TEST_P(Int8, ConvolutionsMatchIntegerSums) {
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    Check(Spec(Between(1, 3), OneOf({1, 1, 2, 6}), OneOf({1, 3, 4, 8, 17}), OneOf({1, 4, 16, 35}),
               RandomWindow(), /*is_transposed=*/i % 3 == 0));
  }
}

TEST_P(Int8, ProductsOfManyBlocksMatchIntegerSums) {
  const WindowAxis point{9, 9}, three{11, 11, 3, 1, 1, 1, 1};
  for (int i = 0; i < 2; ++i) {
    Check(Spec(2, 1, 132, 141, {{}, point, point}));
    Check(Spec(1, 2, 12, 70, {{}, three, three}));
    Int8ConvolutionSpec inner_product = Spec(Between(1, 8), 1, 301, 300, {});
    inner_product.has_outputs_last = i == 0;
    Check(inner_product);
  }
}

TEST_P(Int8, DepthwiseMatchesIntegerSums) {
  for (int i = 0; i < 25 && !HasFailure(); ++i) {
    const int kernel = OneOf({3, 3, 5});
    const Int8ConvolutionSpec spec = Spec(
        Between(1, 2), OneOf({1, 3, 16, 21, 136}), 1, 1,
        {{}, RandomAxis(30, kernel, Between(1, 2), 1), RandomAxis(12, kernel, Between(1, 2), 1)});
    ASSERT_TRUE(Int8DepthwiseCovers(spec));
    Check(spec);
  }
}

// Two such products overflow the 16 bits of AVX2's instruction for bytes.
TEST_P(Int8, TheLargestProductsDoNotSaturate) {
  constexpr int kInputs = 512;
  const Int8ConvolutionSpec spec{.geometry = {1, kInputs, 2, 1, {}, kChannelsLast}};
  Values x(kInputs, 255), weights(kInputs, 127), y(2);
  weights.resize(2 * kInputs, -127);
  CpuDevice device(1, true);
  for (const DotKernel* kernel : DotKernels()) {
    WeightCache cache;
    MakeInt8Gemm(device, spec, *kernel)->Run(x.data(), {weights.data(), 1, cache}, {}, y.data());
    EXPECT_EQ(y, Values({255 * 127 * kInputs, -255 * 127 * kInputs})) << kernel->name;
  }
}

TEST_P(Int8, TheBiasMakesUpForRoundedWeights) {
  const Values x = {8, 8}, weights = {127, 0.25};
  Int8ConvolutionSpec spec{.geometry = {1, 2, 1, 1, {}, kChannelsLast}};
  CpuDevice device(1, true);
  for (const float want : {127.0f * 8, 127.25f * 8}) {
    WeightCache cache;
    float y = 0;
    PrepareInt8Convolution(device, spec)->Run(x.data(), {weights.data(), 1, cache}, {}, &y);
    EXPECT_EQ(y, want);
    spec.input_means = x;
  }
}

TEST_P(Int8, StagesAloneMatchReference) {
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    const int channels = OneOf({1, 5, 16, 300});
    const FeatureMaps maps{Between(1, 3), channels, Between(1, 40), Layout::kChannelsLast,
                           AnyStride(channels)};
    const Int8Codings codings{AnyCoding(0.125), AnyCoding(0.25), AnyCoding(0.25)};
    const Values x = AnyValues(maps.count(), codings.x.value_or(Quantization{0.125, 99}));
    const int64_t y_stride = AnyStride(channels);
    CpuDevice device(AnyThreads(), true);
    WeightCache cache;
    ExpectStages(*PrepareInt8Stages(device, maps, y_stride, codings),
                 Stored(x, maps, codings.x).data(), {nullptr, 1, cache}, x,
                 maps.WithStride(y_stride), codings);
  }
}

TEST_P(Int8, PoolingMatchesReference) {
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    const bool is_max = Coin();
    PoolingSpec spec{Between(1, 2), OneOf({1, 10, 64, 100}), RandomWindow(), kChannelsLast,
                     is_max ? PoolMethod::kMax : PoolMethod::kAverage};
    SCOPED_TRACE(Text(spec.channels, " channels, ", spec.window));
    const Quantization input = AnyQuantization(0.25);
    const Coding output = is_max ? input : AnyCoding(0.125);
    const Values x = AnyValues(spec.input().count(), input);
    Values want(spec.output().count());
    PreparePooling(plain_, spec)->Forward(x.data(), want.data());

    spec.x_stride = AnyStride(spec.channels);
    spec.y_stride = AnyStride(spec.channels);
    CpuDevice device(AnyThreads(), true);
    WeightCache cache;
    Stored got(Values(want.size(), 1), spec.output(), output);
    PrepareInt8Pooling(device, spec, {input, output})
        ->Run(Stored(x, spec.input(), input).data(), {nullptr, 1, cache}, {}, got.data());
    EXPECT_TRUE(got.Equals(Stored(want, spec.output(), output), is_max ? 0 : 1));
  }
}

TEST_P(Int8, RefusesToMakeAByteOfWhatIsNotFinite) {
  const Int8ConvolutionSpec spec{.geometry = {7, 9, 2, 1, {}, kChannelsLast}};
  const Values weights(18, 1);
  CpuDevice device(2, true);
  WeightCache cache;
  const auto product = PrepareInt8Convolution(device, spec);
  const auto stages = PrepareInt8Stages(device, spec.geometry.input(), 0, {.y = Quantization()});
  for (Int8Operation* op : {product.get(), stages.get()}) {
    for (const float bad : {kPoison, -INFINITY}) {
      Values x(63, 1), y(63);
      EXPECT_NO_THROW(op->Run(x.data(), {weights.data(), 1, cache}, {}, y.data()));
      x[Between(0, 62)] = bad;
      EXPECT_THROW(op->Run(x.data(), {weights.data(), 1, cache}, {}, y.data()), Error);
    }
  }
}

CREMA_TEST_ON_EVERY_TARGET(Int8);

}  // namespace
}  // namespace crema::cpu
