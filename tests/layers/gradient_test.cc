// Every layer's Backward against central differences of its Forward, in float64.
#include <cmath>
#include <numeric>
#include <set>

#include "graph/layer_registry.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

struct Mode {
  std::string name, settings;
  std::vector<Shape> bottoms;
  int tops = 1;
};

struct Family {
  std::string type, block;  // The modes' settings go in that block.
  std::vector<Mode> modes;
  std::string common;  // Settings of the layer itself.
  int classes = 0;     // If there are any, the last bottom holds labels.
};

std::vector<Family> Families() {
  const Shape image{2, 4, 4, 5}, volume{2, 2, 3, 3, 4}, cube{2, 3, 4}, matrix{5, 3};
  return {
      {"ReLU",
       "relu_param",
       {{"Plain", "", {cube}},
        {"Leaky", "negative_slope: 0.1", {cube}},
        {"NegativeSlope", "negative_slope: -0.5", {cube}}}},
      {"TanH", "tanh_param", {{"Plain", "", {cube}}}},
      {"Dropout", "dropout_param", {{"Training", "dropout_ratio: 0.3", {image}}}},
      {"Dropout", "dropout_param", {{"Testing", "", {cube}}}, "phase: TEST"},
      {"Softmax",
       "softmax_param",
       {{"Channels", "", {cube}},
        {"FirstAxis", "axis: 0", {cube}},
        {"LastAxis", "axis: -1", {cube}}}},
      {"SoftmaxWithLoss",
       "loss_param",
       {{"Plain", "", {matrix, {5}}},
        {"Spatial", "", {cube, {2, 4}}},
        {"Valid", "ignore_label: 1", {cube, {2, 4}}},
        {"Full", "ignore_label: 1 normalization: FULL", {cube, {2, 4}}},
        {"BatchSize", "normalization: BATCH_SIZE", {cube, {2, 4}}},
        {"None", "normalization: NONE", {cube, {2, 4}}}},
       "loss_weight: 2.5",
       3},
      {"Convolution",
       "convolution_param",
       {{"Padded", "num_output: 3 kernel_size: 3 pad: 1", {image}},
        {"Strided", "num_output: 2 kernel_size: 3 stride: 2 bias_term: false", {image}},
        {"Pointwise", "num_output: 3 kernel_size: 1", {image}},
        {"Rectangular", "num_output: 2 kernel_h: 1 kernel_w: 3 pad_w: 2", {image}},
        {"Dilated", "num_output: 2 kernel_size: 2 dilation: 2", {image}},
        {"Grouped", "num_output: 6 kernel_size: 2 group: 2", {image}},
        {"Depthwise", "num_output: 4 kernel_size: 3 pad: 1 group: 4", {image}},
        {"OneAxis", "num_output: 2 kernel_size: 2", {cube}},
        {"ThreeAxes", "num_output: 2 kernel_size: 2", {volume}},
        {"ChannelAxis2", "num_output: 2 kernel_size: 2 axis: 2", {volume}},
        {"TwoBottoms", "num_output: 2 kernel_size: 2", {cube, cube}, 2}}},
      {"Pooling",
       "pooling_param",
       {{"Max", "kernel_size: 2 stride: 2", {image}},
        {"MaxOverlapping", "kernel_size: 3 stride: 2 pad: 1", {image}},
        {"MaxGlobal", "global_pooling: true", {image}},
        {"MaxThreeAxes", "kernel_size: 2", {volume}},
        {"Average", "pool: AVE kernel_size: 3 stride: 2 pad: 1", {image}},
        {"AverageFloor", "pool: AVE kernel_size: 2 stride: 2 round_mode: FLOOR", {image}},
        {"AverageGlobal", "pool: AVE global_pooling: true", {image}}}},
      {"BatchNorm",
       "batch_norm_param",
       {{"Batch", "", {image}},
        {"Global", "use_global_stats: true", {image}},
        {"Matrix", "", {matrix}},
        {"Vector", "", {Shape{6}}}}},
      {"Scale",
       "scale_param",
       {{"Channels", "", {cube}},
        {"Biased", "bias_term: true", {cube}},
        {"AllAxes", "axis: 0 num_axes: -1 bias_term: true", {cube}},
        {"LastAxis", "axis: -1", {cube}},
        {"Scalar", "num_axes: 0 bias_term: true", {cube}},
        {"SecondBottom", "axis: 0 bias_term: true", {cube, {2, 3}}},
        {"ScalarBottom", "", {cube, Shape()}}}},
      {"Eltwise",
       "eltwise_param",
       {{"Sum", "", {cube, cube}},
        {"WeightedSum", "coeff: [2, -1, 0.5]", {cube, cube, cube}},
        {"Product", "operation: PROD", {cube, cube}},
        {"ProductOfFour", "operation: PROD", {cube, cube, cube, cube}},
        {"Max", "operation: MAX", {cube, cube, cube}}}},
      {"Concat",
       "concat_param",
       {{"Channels", "", {cube, {2, 1, 4}}},
        {"Batch", "axis: 0", {cube, {1, 3, 4}}},
        {"LastAxis", "axis: -1", {cube, {2, 3, 2}, cube}},
        {"Single", "", {cube}}}},
      {"InnerProduct",
       "inner_product_param",
       {{"Plain", "num_output: 3", {cube}},
        {"Transposed", "num_output: 5 transpose: true bias_term: false", {cube}},
        {"LastAxis", "num_output: 2 axis: -1", {cube}}}},
  };
}

struct Subject {
  Family family;
  Mode mode;
  std::string name() const { return family.type + mode.name; }
};

void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name(); }

std::vector<Subject> Subjects() {
  std::vector<Subject> subjects;
  for (const Family& family : Families()) {
    for (const Mode& mode : family.modes) subjects.push_back({family, mode});
  }
  return subjects;
}

std::string NetOf(const Subject& subject) {
  const auto& [family, mode] = subject;
  std::string text = kTraining + kForceBackward, bottoms, tops;
  for (size_t i = 0; i < mode.bottoms.size(); ++i) {
    text += InputText(Text('x', i), mode.bottoms[i]);
    bottoms += Text('x', i, ' ');
  }
  for (int i = 0; i < mode.tops; ++i) tops += Text('y', i, ' ');
  return text + LayerText("subject", family.type, bottoms, tops,
                          Text(family.block, " { ", mode.settings, " } ", family.common));
}

// The losses, plus the other outputs weighted by their diffs: what Backward differentiates.
double Objective(Net& net) {
  net.set_pass(0);  // Dropout then draws the same mask each time.
  double sum = net.Forward();
  for (const Net::Output& output : net.outputs()) {
    if (output.loss_weight != 0) continue;
    const Values data = output.blob.GetData(), diff = output.blob.GetDiff();
    sum = std::inner_product(data.begin(), data.end(), diff.begin(), sum);
  }
  return sum;
}

Values CentralDifferences(Net& net, Blob& blob) {
  constexpr double kStep = 1e-6;
  const Values center = blob.GetData();
  const auto moved = [&](size_t index, double step) {
    Values values = center;
    values[index] += step;
    blob.SetData(values);
    return Objective(net);
  };
  Values slopes(center.size());
  for (size_t i = 0; i < slopes.size(); ++i) {
    slopes[i] = (moved(i, kStep) - moved(i, -kStep)) / (2 * kStep);
  }
  blob.SetData(center);
  return slopes;
}

// Fills the inputs, the weights and the outputs' diffs, and returns the blobs that have gradients.
std::vector<Blob*> Randomize(Net& net, const Subject& subject) {
  const size_t bottoms = subject.mode.bottoms.size();
  std::vector<Blob*> variables;
  for (size_t i = 0; i < bottoms; ++i) {
    Blob& bottom = net.input(Text('x', i));
    if (subject.family.classes > 0 && i == bottoms - 1) {
      bottom.SetData(RandomValues(bottom.count(), i, 0, subject.family.classes));
    } else {
      bottom.SetData(RandomValues(bottom.count(), i));
      variables.push_back(&bottom);
    }
  }
  RandomizeWeights(net, 10);
  for (const Weight& weight : net.model().weights) {
    if (weight.learned) variables.push_back(weight.blob.get());
  }
  for (int i = 0; i < subject.mode.tops; ++i) {
    Blob& top = net.blob(Text('y', i));
    top.SetDiff(RandomValues(top.count(), 20 + i));
  }
  return variables;
}

class Gradient : public ::testing::TestWithParam<Subject> {};

TEST_P(Gradient, MatchesFiniteDifferences) {
  for (const bool optimize : {false, true}) {
    SCOPED_TRACE(optimize ? "tuned" : "plain");
    const auto net = MakeNet(NetOf(GetParam()),
                             TestContext({.precision = Precision::kFloat64, .optimize = optimize}));
    const std::vector<Blob*> variables = Randomize(*net, GetParam());
    Objective(*net);
    net->Backward();
    for (Blob* variable : variables) {
      const Values gradient = variable->GetDiff();
      EXPECT_NE(gradient, Values(gradient.size()));
      EXPECT_TRUE(Close(gradient, CentralDifferences(*net, *variable), 1e-7)) << variable->shape();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Gradient, ::testing::ValuesIn(Subjects()),
                         ::testing::PrintToStringParamName());

TEST(GradientCases, CoverEveryLayerThatHasAGradient) {
  std::set<std::string> covered = {"Accuracy", "Data", "DummyData", "Input"};
  for (const Family& family : Families()) covered.insert(family.type);
  for (const std::string& type : LayerRegistry::BuiltIn().types()) {
    EXPECT_TRUE(covered.contains(type)) << type;
  }
}

}  // namespace
}  // namespace crema::testing
