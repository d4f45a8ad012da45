#include "backend/cpu/convolution/tuned_convolution.h"

#include "backend/cpu/convolution/merged_groups.h"
#include "core/check.h"
#include "tests/backend/tuned_test.h"
#include "tests/support/activations.h"

namespace crema::cpu {
namespace {

const float* OrNull(const Values& values) { return values.empty() ? nullptr : values.data(); }

// The operands of a PointwiseStage.
struct StageValues {
  Values scale, bias, gate, addend, slopes;
  int64_t addend_stride = 0;
  const Activation* activation = nullptr;
};
using StageList = std::vector<StageValues>;

std::vector<PointwiseStage> StagesOf(const StageList& list) {
  std::vector<PointwiseStage> stages;
  for (const StageValues& s : list) {
    stages.push_back({OrNull(s.scale), OrNull(s.bias), OrNull(s.gate), OrNull(s.addend),
                      s.addend_stride, OrNull(s.slopes), s.activation});
  }
  return stages;
}

struct Inputs {
  Values x, weights, dy;
  StageList prologue, epilogue, data_epilogue;
  bool accumulate = false;
};

struct Results {
  Values y, dx, dw, db;
  bool operator==(const Results&) const = default;
};

// An operation that leaves the prologue to its caller gets it from `reference`.
Results Compute(Device& reference, ConvolutionOp& op, const ConvolutionSpec& spec, const Inputs& in,
                Results out, WeightCache& cache, uint64_t version) {
  const Filter filter{in.weights.data(), version, cache};
  Values x = in.x;
  std::vector<PointwiseStage> prologue = StagesOf(in.prologue);
  if (!op.applies_prologue() && !prologue.empty()) {
    ApplyStages(reference, std::exchange(prologue, {}),
                PointwiseOperands::InPlace(DType::kFloat32, spec.input(), x.data()));
  }
  op.Forward(x.data(), filter, prologue, StagesOf(in.epilogue), out.y.data());
  if (spec.has_prologue) return out;  // Only inference has one.
  op.BackwardData(in.dy.data(), filter, StagesOf(in.data_epilogue),
                  {out.dx.data(), in.accumulate, spec.x_stride});
  if (spec.filter_gradient) op.BackwardFilter(in.x.data(), in.dy.data(), out.dw.data());
  op.BackwardBias(in.dy.data(), out.db.data());
  return out;
}

class TunedConvolution : public TunedTest {
 protected:
  // With random strides. Without the filter's gradient, the weights go through the cache.
  ConvolutionSpec Spec(int batch, int groups, int inputs, int filters, const Window& window) {
    return {.batch = batch,
            .in_channels = groups * inputs,
            .out_channels = groups * filters,
            .groups = groups,
            .window = window,
            .format = kChannelsLast,
            .x_stride = AnyStride(groups * inputs),
            .y_stride = AnyStride(groups * filters),
            .has_prologue = Between(0, 5) == 0,
            .data_gradient = true,
            .filter_gradient = Between(0, 3) > 0};
  }

  // A prologue has only the parts that go by channel.
  StageList AnyStages(const FeatureMaps& maps, int count, bool is_prologue = false) {
    StageList list(count);
    const auto maybe = [&](int64_t size) { return Random(Between(0, 2) == 0 ? size : 0); };
    for (StageValues& stage : list) {
      stage = {.scale = maybe(maps.channels),
               .bias = maybe(maps.channels),
               .slopes = maybe(maps.channels)};
      if (stage.slopes.empty())
        stage.activation =
            OneOf<const Activation*>({nullptr, &kRelu, &kLeakyRelu, &kClip, &kSigmoid});
      if (is_prologue) continue;
      stage.gate = maybe(maps.batch * maps.channels);
      stage.addend_stride = AnyStride(maps.channels);
      stage.addend = Spread(maybe(maps.count()), maps.channels, stage.addend_stride);
    }
    return list;
  }

  static Window Square(int height, int width, int kernel, int stride) {
    const auto axis = [&](int input) -> WindowAxis {
      return {input, (input - 1) / stride + 1, kernel, stride, 1, kernel / 2, kernel / 2};
    };
    return {.height = axis(height), .width = axis(width)};
  }

  // Checks every method that can compute `spec`, and returns how many there are.
  size_t Check(const ConvolutionSpec& spec) {
    const std::vector<Method> methods = PossibleMethods(spec);
    for (const Method& method : methods) Check(spec, method);
    return methods.size();
  }

  void Check(const ConvolutionSpec& spec, const Method& method) {
    CpuDevice device(AnyThreads(), true);
    const ConvolutionSpec merged = merges_groups_ ? WithMergedGroups(spec) : spec;
    auto tuned = MakeConvolution(device, merged, {method, method, method});
    if (merged.groups != spec.groups) tuned = MergeGroups(device, spec, std::move(tuned));
    SCOPED_TRACE(Text(tuned->name(), " on ", device.pool().size(), " threads: ", spec.batch, " of ",
                      spec.in_channels, " to ", spec.out_channels, " in ", spec.groups, " groups, ",
                      spec.window, ", strides ", spec.x_stride, " and ", spec.y_stride));
    const int64_t inputs = spec.input().count(), outputs = spec.output().count();
    const int64_t filters = spec.out_channels, weights = filters * spec.fan_in();
    const auto like_x = [&](const Values& values, float gap) {
      return Spread(values, spec.in_channels, spec.x_stride, gap);
    };
    const auto like_y = [&](const Values& values, float gap) {
      return Spread(values, filters, spec.y_stride, gap);
    };
    const bool accumulate = Coin();
    const Inputs in{
        Random(inputs),
        Random(weights),
        Random(outputs),
        AnyStages(spec.input(), spec.has_prologue ? Between(1, 2) : 0, /*is_prologue=*/true),
        AnyStages(spec.output(), OneOf({0, 1, 1, 2})),
        AnyStages(spec.input(), accumulate ? 0 : Between(0, 1)),
        accumulate};
    const Results dense_prior{Prior(outputs, false), Prior(inputs, accumulate || spec.has_prologue),
                              Random(weights), Random(filters)};
    ConvolutionSpec dense = spec;
    dense.x_stride = dense.y_stride = 0;
    WeightCache cache;
    const auto spread = [&](const Results& r) {
      return Results{like_y(r.y, kUntouched), like_x(r.dx, kUntouched), r.dw, r.db};
    };
    const Results prior = spread(dense_prior);
    const Results want = spread(
        Compute(plain_, *PrepareConvolution(plain_, dense), dense, in, dense_prior, cache, 1));

    Inputs strided = in;
    strided.x = like_x(in.x, kPoison);
    strided.dy = like_y(in.dy, kPoison);
    Inputs stale = strided;  // A new version must replace whatever these leave in the cache.
    stale.weights.assign(weights, kPoison);
    Compute(plain_, *tuned, spec, stale, prior, cache, 1);
    PoisonScratch(device);
    const uint64_t releases = device.releases();
    const Results got = Compute(plain_, *tuned, spec, strided, prior, cache, 2);
    const double tolerance = method.kind == Method::Kind::kWinograd ? 3e-5 : 1e-5;
    EXPECT_TRUE(Close(got.y, want.y, tolerance));
    EXPECT_TRUE(Close(got.dx, want.dx, tolerance));
    EXPECT_TRUE(Close(got.dw, want.dw, tolerance));
    EXPECT_TRUE(Close(got.db, want.db));
    EXPECT_TRUE(Compute(plain_, *tuned, spec, strided, prior, cache, 2) == got)
        << "it does not repeat";
    EXPECT_EQ(device.releases(), releases) << "a steady step allocates";
  }

  bool merges_groups_ = false;
};

TEST_P(TunedConvolution, GemmMatchesReference) {
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    const int batch = Between(1, 3), groups = OneOf({1, 1, 2, 3});
    const int inputs = OneOf({1, 3, 8, 17}), filters = OneOf({2, 5, 16, 35});
    Check(Spec(batch, groups, inputs, filters, RandomWindow()));
  }
}

TEST_P(TunedConvolution, GemmOfManyBlocksMatchesReference) {
  for (int i = 0; i < 2; ++i) {
    Check(Spec(2, 1, 530, 141, Square(9, 7, 1, 1)));
    Check(Spec(1, 1, 131, 70, Square(11, 13, 3, 2)));
    Check(Spec(3, 1, 3, 20, Square(45, 38, 7, 2)));
    Check(Spec(2, 2, 64, 130, Square(8, 9, 1, 2)));
  }
}

TEST_P(TunedConvolution, DepthwiseMatchesReference) {
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    const int batch = Between(1, 3), channels = OneOf({1, 3, 16, 21, 40});
    EXPECT_GE(Check(Spec(batch, channels, 1, 1, RandomWindow())), 2);
  }
  Check(Spec(2, 35, 1, 1, Square(30, 41, 3, 1)));
  Check(Spec(1, 163, 1, 1, Square(90, 61, 3, 2)), {Method::Kind::kDepthwise});  // It prefetches.
}

TEST_P(TunedConvolution, DepthwiseOverLongRowsMatchesReference) {
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const int kernel = OneOf({3, 5}), channels = OneOf({1, 3, 16, 21, 40});
    const Window window{
        {}, RandomAxis(7, kernel, Between(1, 2), 1), RandomAxis(70, kernel, Between(1, 2), 1)};
    Check(Spec(Between(1, 3), channels, 1, 1, window), {Method::Kind::kDepthwise});
  }
}

TEST_P(TunedConvolution, MergedGroupsMatchReference) {
  merges_groups_ = true;
  for (int i = 0; i < 30 && !HasFailure(); ++i) {
    const int groups = OneOf({2, 6, 8}), inputs = Between(1, 4), filters = Between(2, 4);
    Check(
        Spec(Between(1, 3), groups, inputs, filters, Coin() ? RandomWindow() : Square(7, 9, 3, 1)));
  }
}

TEST_P(TunedConvolution, WinogradMatchesReference) {
  for (int i = 0; i < 30 && !HasFailure(); ++i) {
    const int batch = Between(1, 3), groups = OneOf({1, 1, 2}), kernel = OneOf({3, 3, 5});
    const int inputs = OneOf({1, 3, 16, 21}), filters = OneOf({2, 16, 35});
    const Window window{{}, RandomAxis(16, kernel, 1, 1), RandomAxis(16, kernel, 1, 1)};
    EXPECT_EQ(Check(Spec(batch, groups, inputs, filters, window)), kernel == 3 ? 5 : 3);
  }
}

TEST_P(TunedConvolution, WinogradAlongOneAxisMatchesReference) {
  for (int i = 0; i < 24 && !HasFailure(); ++i) {
    Window window{{}, RandomAxis(16, 1, 1, 1), RandomAxis(16, OneOf({3, 7}), 1, 1)};
    if (Coin()) std::swap(window.height, window.width);
    EXPECT_EQ(
        Check(Spec(Between(1, 3), OneOf({1, 1, 2}), OneOf({3, 16, 21}), OneOf({2, 35}), window)),
        3);
  }
}

TEST_P(TunedConvolution, NarrowGroupsMatchReference) {
  Check(Spec(2, 6, 16, 16, Square(27, 30, 3, 1)));
  Check(Spec(1, 8, 8, 16, Square(9, 7, 3, 1)));
  Check(Spec(2, 12, 8, 8, Square(29, 31, 3, 2)));
}

TEST_P(TunedConvolution, WinogradOfManyBlocksMatchesReference) {
  for (const bool learning : {false, true}) {
    for (ConvolutionSpec spec :
         {Spec(1, 1, 133, 70, Square(6, 7, 3, 1)), Spec(3, 1, 9, 18, Square(37, 38, 3, 1))}) {
      spec.filter_gradient = learning;
      Check(spec);
    }
  }
}

// A reshape replaces the operation, and perhaps the method, but keeps the cache.
TEST_P(TunedConvolution, ReshapesShareOneCache) {
  CpuDevice device(2, true);
  for (const int stride : {1, 2}) {
    WeightCache cache;
    const Values weights = Random(40 * 24 * 9);
    for (const int size : {1, 30, 4, 2, 13}) {
      ConvolutionSpec spec = Spec(1, 1, 24, 40, Square(size, size + 1, 3, stride));
      spec.x_stride = spec.y_stride = 0;
      spec.has_prologue = spec.filter_gradient = false;
      const int64_t inputs = spec.input().count(), outputs = spec.output().count();
      const Inputs in{.x = Random(inputs), .weights = weights, .dy = Random(outputs)};
      const Results prior{Prior(outputs, false), Prior(inputs, false), {}, Values(40)};
      const Results want =
          Compute(plain_, *PrepareConvolution(plain_, spec), spec, in, prior, cache, 1);
      const Results got =
          Compute(plain_, *PrepareConvolution(device, spec), spec, in, prior, cache, 1);
      EXPECT_TRUE(Close(got.y, want.y, 3e-5)) << spec.window;
      EXPECT_TRUE(Close(got.dx, want.dx, 3e-5)) << spec.window;
    }
  }
}

TEST_P(TunedConvolution, ChoosesByShape) {
  CpuDevice device(2, true);
  const auto chosen = [&](ConvolutionSpec spec) {
    spec.has_prologue = false;
    const auto op = device.TunedConvolution(spec);
    return op ? op->name() : "plain";
  };
  EXPECT_EQ(chosen(Spec(8, 1, 64, 64, Square(28, 28, 1, 1))), "gemm");
  EXPECT_EQ(chosen(Spec(8, 64, 1, 1, Square(28, 28, 3, 1))), "depthwise");
  EXPECT_TRUE(chosen(Spec(8, 1, 64, 64, Square(28, 28, 3, 1))).starts_with("winograd4"));
  EXPECT_EQ(chosen(Spec(8, 1, 64, 64, Square(28, 28, 3, 1000))), "plain");
  ConvolutionSpec planar = Spec(8, 1, 64, 64, Square(28, 28, 3, 1));
  planar.format = {};
  planar.x_stride = planar.y_stride = 0;
  EXPECT_EQ(chosen(planar), "plain");
}

TEST_P(TunedConvolution, KeepsNaNThroughAClip) {
  const ConvolutionSpec spec{
      .in_channels = 1, .out_channels = 19, .window = Square(1, 1, 1, 1), .format = kChannelsLast};
  CpuDevice device(1, true);
  WeightCache cache;
  const Values weights = Random(19);
  const StageList clip = {{.activation = &kClip}};
  Values y(19);
  PrepareConvolution(device, spec)
      ->Forward(&kPoison, {weights.data(), 1, cache}, {}, StagesOf(clip), y.data());
  for (const float value : y) EXPECT_TRUE(std::isnan(value));
}

CREMA_TEST_ON_EVERY_TARGET(TunedConvolution);

}  // namespace
}  // namespace crema::cpu
