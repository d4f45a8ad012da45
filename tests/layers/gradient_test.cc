// Every layer's Backward against central differences of its Forward, in float64.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "graph/layer_registry.h"
#include "tests/layers/layer_modes.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

// The losses, plus the other outputs weighted by their diffs: what Backward differentiates.
double Objective(Net& net) {
  net.set_run(0);  // Dropout then draws the same mask each time.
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

// Runs both ways, from random diffs on the tops, and returns the tops' values.
Values RunBothWays(Net& net) {
  Objective(net);
  Values seen;
  for (const int top : net.model().graph.nodes.back().tops) {
    Blob& blob = *net.model().blobs[top];
    blob.SetDiff(RandomValues(blob.count(), 20 + top));
    std::ranges::copy(blob.GetData(), std::back_inserter(seen));
  }
  net.Backward();
  return seen;
}

class Gradient : public ::testing::TestWithParam<Subject> {};

TEST_P(Gradient, MatchesFiniteDifferences) {
  for (const bool optimize : {false, true}) {
    SCOPED_TRACE(optimize ? "tuned" : "plain");
    const auto net = MakeNet(GetParam().NetText(),
                             TestContext({.precision = Precision::kFloat64, .optimize = optimize}));
    const std::vector<Blob*> variables = GetParam().Randomize(*net);
    ASSERT_FALSE(variables.empty());
    RunBothWays(*net);
    for (Blob* variable : variables) {
      const Values gradient = variable->GetDiff();
      EXPECT_NE(gradient, Values(gradient.size()));
      EXPECT_TRUE(Close(gradient, CentralDifferences(*net, *variable), GetParam().family.tolerance))
          << variable->shape();
    }
  }
}

TEST_P(Gradient, IsTheSameInPlaceAndInFloat32) {
  const auto observe = [&](bool in_place, Precision precision) {
    const auto net = MakeNet(GetParam().NetText(in_place), TestContext({.precision = precision}));
    const std::vector<Blob*> variables = GetParam().Randomize(*net);
    Values seen = RunBothWays(*net);
    for (const Blob* variable : variables)
      std::ranges::copy(variable->GetDiff(), std::back_inserter(seen));
    return seen;
  };
  const Values separate = observe(false, Precision::kFloat32);
  EXPECT_EQ(observe(true, Precision::kFloat32), separate);
  EXPECT_TRUE(Close(separate, observe(false, Precision::kFloat64), 1e-4));
}

TEST_P(Gradient, CanBeTakenAgainWhenAllIsKept) {
  const auto net = MakeNet(GetParam().NetText(), TestContext(), {.keep_all = true});
  Blob& variable = *GetParam().Randomize(*net).front();
  RunBothWays(*net);
  const Values first = variable.GetDiff();
  variable.SetDiff(Values(first.size()));
  net->Backward();
  EXPECT_EQ(variable.GetDiff(), first);
}

INSTANTIATE_TEST_SUITE_P(, Gradient, ::testing::ValuesIn(Subject::All()),
                         ::testing::PrintToStringParamName());

TEST(GradientCases, CoverEveryLayerThatHasAGradient) {
  std::set<std::string> covered = {"Accuracy",        "ArgMax",     "Data",      "DummyData",
                                   "HDF5Data",        "HDF5Output", "ImageData", "Input",
                                   "MemoryData",      "WindowData", "Silence",   "Threshold",
                                   "DetectionOutput", "PriorBox",   "Proposal"};
  covered.insert("CenterLoss");  // Its centres move by a rule of their own; see forks_test.cc.
  covered.insert("MarginInnerProduct");  // So does its gradient; see the case forks/sphere_face.
  covered.insert({"BoxAnnotatorOHEM", "ContinuationIndicator", "CTCGreedyDecoder", "DenseImageData",
                  "ImageSegData", "LabelsequenceAccuracy", "SegAccuracy", "VideoData"});
  covered.insert(
      {"AnnotatedData", "DetectionEvaluate", "YoloDetectionOutput", "Yolov3DetectionOutput"});
  // These need boxes as labels. The conformance cases under detection/ have their gradients.
  covered.insert({"MultiBoxLoss", "RegionLoss", "Yolov3"});
  for (const Subject& subject : Subject::All()) covered.insert(subject.family.type);
  for (const std::string& type : LayerRegistry::BuiltIn().types()) {
    EXPECT_TRUE(covered.contains(type)) << type;
  }
}

}  // namespace
}  // namespace crema::testing
