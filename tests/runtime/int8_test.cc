#include <cmath>
#include <numeric>

#include "runtime/int8/calibrator.h"
#include "tests/runtime/random_net.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

std::unique_ptr<Net> CpuNet(const std::string& text, bool is_portable = false) {
  Context context = Context::Create({});
  context.seed = 1;
  if (is_portable) context.int8 = std::make_shared<Int8Options>(Int8Options{.is_portable = true});
  auto net = MakeNet(text, context, {.backward = false});
  RandomizeWeights(*net, 1);
  return net;
}

void Feed(Net& net, const Shape& shape, uint64_t seed) {
  net.input("x").Reshape(shape);
  net.input("x").SetData(RandomValues(shape.count(), seed));
}

CalibrationReport Calibrated(const std::string& text, const Shape& shape, double tolerance) {
  const auto net = CpuNet(text);
  return Calibrate(*net, {2, [&](int batch) { Feed(*net, shape, batch); }, RangeMethod::kMinMax,
                          tolerance, [](auto&&...) {}});
}

Values Outputs(Net& net, const Shape& shape) {
  Feed(net, shape, 0);
  net.Forward();
  Values values;
  for (const Net::Output& output : net.outputs())
    std::ranges::copy(output.blob.GetData(), std::back_inserter(values));
  return values;
}

double RelativeError(const Values& got, const Values& want) {
  double errors = 0;
  for (size_t i = 0; i < want.size(); ++i) errors += std::pow(got[i] - want[i], 2);
  return std::sqrt(errors / std::inner_product(want.begin(), want.end(), want.begin(), 1e-12));
}

std::string Convolution(const std::string& name, const std::string& bottom, int outputs) {
  return LayerText(name, "Convolution", bottom, name,
                   Text("convolution_param { num_output: ", outputs, " kernel_size: 3 pad: 1 }"));
}

// Views, overwriting and the fast kernels must change no bit. Rounding may change a little.
TEST(Int8Plans, RandomNetsMatchThePlainPlanAndStayNearFloat32) {
  std::vector<double> errors;
  for (int seed = 0; seed < 80 && !HasFailure(); ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, /*training=*/false);
    const std::string text = drawn.text + Convolution("last", drawn.hidden[0], 3);
    SCOPED_TRACE(text);
    const Calibration calibration = Calibrated(text, drawn.input, INFINITY).calibration;
    const auto fast = CpuNet(text), plain = CpuNet(text, /*is_portable=*/true);
    fast->UseCalibration(calibration, Int8Use::kEverywhere);
    plain->UseCalibration(calibration, Int8Use::kEverywhere);
    for (const Shape& shape : {drawn.input, Shape{2, drawn.input[1], 5, 3}}) {
      setenv("CREMA_DISABLE", "views", 1);
      const Values want = Outputs(*plain, shape);
      unsetenv("CREMA_DISABLE");
      EXPECT_TRUE(Close(Outputs(*fast, shape), want, 1e-5));
    }
    errors.push_back(
        RelativeError(Outputs(*fast, drawn.input), Outputs(*CpuNet(text), drawn.input)));
    EXPECT_LT(errors.back(), 0.2);
  }
  std::ranges::sort(errors);
  EXPECT_GT(errors.front(), 0);
  EXPECT_LT(errors[errors.size() / 2], 0.02);
}

TEST(Int8Plans, ValuesStayBytesFromOneLayerToTheNext) {
  const Shape shape{1, 4, 8, 8};
  const std::string text =
      InputText("x", shape) + Convolution("a", "x", 8) + Convolution("b", "a", 8) +
      LayerText("sum", "Eltwise", "a b", "sum") + LayerText("squashed", "TanH", "sum", "squashed") +
      LayerText("both", "Concat", "a squashed", "both") +
      LayerText("max", "Pooling", "both", "max", "pooling_param { kernel_size: 2 stride: 2 }") +
      LayerText("mean", "Pooling", "max", "mean", "pooling_param { pool: AVE kernel_size: 2 }") +
      Convolution("y", "mean", 2);
  const auto net = CpuNet(text);
  net->UseCalibration(Calibrated(text, shape, INFINITY).calibration, Int8Use::kEverywhere);
  Outputs(*net, shape);
  std::vector<std::string> writers;
  for (const Plan::Step* step : net->plans().steps()) {
    if (step->frame.tops[0].dtype == DType::kUInt8) writers.push_back(step->node.name);
  }
  EXPECT_EQ(writers, std::vector<std::string>({"a", "b+sum+squashed", "max", "mean"}));
}

// The sum of 3000 × 3000 bytes of 255 does not fit in 32 bits.
TEST(Int8Plans, AHugeAverageDoesNotOverflow) {
  const Shape small{1, 1, 8, 8}, huge{1, 1, 3000, 3000};
  const std::string text =
      InputText("x", small) +
      LayerText("a", "Convolution", "x", "a",
                "convolution_param { num_output: 1 kernel_size: 1 }") +
      LayerText("mean", "Pooling", "a", "y", "pooling_param { pool: AVE global_pooling: true }");
  const auto net = CpuNet(text);
  net->weights("a")[0]->SetData(Values{1});
  net->weights("a")[1]->SetData(Values{0});
  const auto feed_ones = [&](const Shape& shape) {
    net->input("x").Reshape(shape);
    net->input("x").SetData(Values(shape.count(), 1));
  };
  const CalibrationReport report = Calibrate(
      *net, {1, [&](int) { feed_ones(small); }, RangeMethod::kMinMax, INFINITY, [](auto&&...) {}});
  net->UseCalibration(report.calibration, Int8Use::kEverywhere);
  feed_ones(huge);
  net->Forward();
  EXPECT_TRUE(Close(net->blob("y").GetData(), {1}, 0.01));
}

// One channel is far larger than the rest and is then ignored, so the others round to nothing.
TEST(Calibration, KeepsOnlyTheSensitiveLayerInFloat32) {
  const Shape shape{2, 4, 6, 6};
  const auto net = CpuNet(InputText("x", shape) + Convolution("a", "x", 4) +
                          Convolution("b", "a", 4) + Convolution("c", "b", 4));
  net->weights("a")[1]->SetData(Values{1e4, 0, 0, 0});
  Values filter = net->weights("b")[0]->GetData();
  for (size_t i = 0; i < filter.size(); ++i) filter[i] *= i % 36 >= 9;
  net->weights("b")[0]->SetData(filter);
  const CalibrationReport report = Calibrate(
      *net, {1, [&](int) { Feed(*net, shape, 0); }, RangeMethod::kMinMax, 0.05, [](auto&&...) {}});
  for (const CalibrationReport::Layer& layer : report.layers)
    EXPECT_EQ(layer.is_int8, layer.name != "b");
  EXPECT_GT(report.outputs.at(0).error, 0);
  EXPECT_LE(report.outputs.at(0).error, 0.05);
}

TEST(Histogram, ClipsAnOutlierUnlessAskedForTheWholeRange) {
  Histogram histogram;
  for (int part = 1; part <= 4; ++part) {
    const Values values = RandomValues(250'000, part, -0.25 * part, 0.5 * part);
    histogram.Add(std::vector<float>(values.begin(), values.end()));
  }
  histogram.Add(std::vector<float>{20});
  EXPECT_NEAR(histogram.Choose(RangeMethod::kMinMax).high(), 20, 0.1);
  EXPECT_NEAR(histogram.Choose(RangeMethod::kPercentile).high(), 2, 0.05);
  EXPECT_NEAR(histogram.Choose(RangeMethod::kPercentile).low(), -1, 0.05);
  // h minimises 10⁶·((h + 1)/255)²/12 + (20 - h)².
  EXPECT_NEAR(histogram.Choose(RangeMethod::kLeastSquaredError).high(), 8.2, 0.4);
}

TEST(Histogram, HoldsAConstantExactly) {
  for (const float constant : {0.0f, 3.0f, -1e-3f}) {
    Histogram histogram;
    histogram.Add(std::vector<float>(100, constant));
    for (const auto method :
         {RangeMethod::kMinMax, RangeMethod::kPercentile, RangeMethod::kLeastSquaredError}) {
      const Quantization q = histogram.Choose(method);
      EXPECT_FLOAT_EQ(constant > 0 ? q.high() : q.low(), constant);
    }
  }
}

}  // namespace
}  // namespace crema::testing
