// The distributions of the fillers and of Dropout. The bounds are five standard errors or more.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

double Mean(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
}

double Deviation(const Values& values) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return std::sqrt(squares / std::ssize(values) - std::pow(Mean(values), 2));
}

double ShareOfZeros(const Values& values) {
  return static_cast<double>(std::count(values.begin(), values.end(), 0)) / std::ssize(values);
}

// A filter of shape (100, 25, 4, 4): its fan-in is 400, and its fan-out 1600.
Values Filled(const std::string& filler, const Context& context = TestContext()) {
  const std::string settings =
      Text("convolution_param { num_output: 100 kernel_size: 4 weight_filler { ", filler, " } }");
  return MakeNet(
             InputText("x", {1, 25, 4, 4}) + LayerText("conv", "Convolution", "x", "y", settings),
             context)
      ->weights("conv")[0]
      ->GetData();
}

TEST(Filler, ConstantIsZeroByDefault) {
  EXPECT_EQ(Filled(""), Values(40000, 0));
  EXPECT_EQ(Filled("value: 1.5"), Values(40000, 1.5));
}

TEST(Filler, UniformCoversItsRange) {
  const Values values = Filled("type: 'uniform' min: 2 max: 5");
  EXPECT_NEAR(std::ranges::min(values), 2.001, 0.001);
  EXPECT_NEAR(std::ranges::max(values), 4.999, 0.001);
  EXPECT_NEAR(Mean(values), 3.5, 0.025);
  EXPECT_NEAR(Deviation(values), 3 / std::sqrt(12), 0.01);
}

TEST(Filler, GaussianHasItsMomentsAndTails) {
  const Values values = Filled("type: 'gaussian' mean: 3 std: 2");
  EXPECT_NEAR(Mean(values), 3, 0.05);
  EXPECT_NEAR(Deviation(values), 2, 0.04);
  const auto in_tails = std::ranges::count_if(values, [](double x) { return std::abs(x - 3) > 4; });
  EXPECT_NEAR(in_tails / 40000.0, 0.0455, 0.0055);
}

TEST(Filler, SparseKeepsThatManyOutputsOfEachInput) {
  EXPECT_NEAR(ShareOfZeros(Filled("type: 'gaussian' sparse: 15")), 0.85, 0.01);
}

TEST(Filler, XavierAndMsraScaleByTheFan) {
  for (const auto& [norm, fan] :
       {std::pair{"FAN_IN", 400.0}, {"FAN_OUT", 1600}, {"AVERAGE", 1000}}) {
    const Values xavier = Filled(Text("type: 'xavier' variance_norm: ", norm));
    EXPECT_NEAR(std::ranges::max(xavier) / std::sqrt(3 / fan), 1, 0.001) << norm;
    EXPECT_NEAR(Deviation(xavier) / std::sqrt(1 / fan), 1, 0.02) << norm;
    const Values msra = Filled(Text("type: 'msra' variance_norm: ", norm));
    EXPECT_NEAR(Deviation(msra) / std::sqrt(2 / fan), 1, 0.02) << norm;
  }
}

TEST(Filler, PositiveUnitBallSumsToOneForEachOutput) {
  const Values values = Filled("type: 'positive_unitball'");
  EXPECT_GT(std::ranges::min(values), 0);
  for (auto row = values.begin(); row != values.end(); row += 400) {
    EXPECT_NEAR(std::accumulate(row, row + 400, 0.0), 1, 1e-5);
  }
}

TEST(Filler, BilinearIsATentAlongEachAxis) {
  const Values tent = {0.25, 0.75, 0.75, 0.25};
  Values want(40000);
  for (size_t i = 0; i < want.size(); ++i) want[i] = tent[i % 4] * tent[i / 4 % 4];
  EXPECT_EQ(Filled("type: 'bilinear'"), want);
}

TEST(Filler, BinomialCountsSuccesses) {
  const Values values = Filled("type: 'binomial' trials: 8 probability: 0.25");
  EXPECT_NEAR(Mean(values), 2, 0.035);
  EXPECT_NEAR(Deviation(values), std::sqrt(1.5), 0.025);
  EXPECT_NEAR(ShareOfZeros(values), std::pow(0.75, 8), 0.008);
}

TEST(Filler, DependsOnTheSeedAndNotOnTheThreads) {
  const Values values = Filled("type: 'msra'", TestContext({.threads = 1}));
  Context other = TestContext({.threads = 3});
  EXPECT_EQ(Filled("type: 'msra'", other), values);
  ++other.seed;
  EXPECT_NE(Filled("type: 'msra'", other), values);
}

TEST(DummyData, DrawsAnewInEachPassAndKeepsConstantsAsWritten) {
  const auto net = MakeNet(LayerText("data", "DummyData", "", "a b constant",
                                     "dummy_data_param { shape { dim: 2 } data_filler: ["
                                     "{ type: 'uniform' }, { type: 'uniform' }, { value: 7 }] }"));
  net->Forward();
  const Values first = net->blob("a").GetData();
  EXPECT_NE(net->blob("b").GetData(), first);
  EXPECT_EQ(net->blob("constant").GetData(), Values({7, 7}));
  net->input("constant").SetData(Values{1, 2});
  net->Forward();
  EXPECT_NE(net->blob("a").GetData(), first);
  EXPECT_EQ(net->blob("constant").GetData(), Values({1, 2}));
}

std::unique_ptr<Net> DropoutOfOnes(const std::string& state) {
  const std::string settings = "dropout_param { dropout_ratio: 0.75 }";
  auto net = MakeNet(state + InputText("x", {4, 100, 10, 10}) +
                     LayerText("first", "Dropout", "x", "y", settings) +
                     LayerText("second", "Dropout", "x", "z", settings));
  net->input("x").SetData(Values(40000, 1));
  net->Forward();
  return net;
}

TEST(Dropout, ZeroesItsShareAndScalesTheRest) {
  const Values y = DropoutOfOnes(kTraining)->blob("y").GetData();
  EXPECT_NEAR(ShareOfZeros(y), 0.75, 0.011);
  EXPECT_TRUE(std::ranges::all_of(y, [](double value) { return value == 0 || value == 4; }));
}

TEST(Dropout, MasksOfOtherLayersAndPassesAreIndependent) {
  const auto net = DropoutOfOnes(kTraining);
  const Values mask = net->blob("y").GetData();
  const auto correlation = [&](const Values& other) {
    return std::inner_product(mask.begin(), mask.end(), other.begin(), 0.0) / 40000;
  };
  EXPECT_NEAR(correlation(net->blob("z").GetData()), 1, 0.1);
  net->Forward();
  EXPECT_NEAR(correlation(net->blob("y").GetData()), 1, 0.1);
}

TEST(Dropout, ChangesNothingInTheTestPhase) {
  EXPECT_EQ(DropoutOfOnes("")->blob("y").GetData(), Values(40000, 1));
}

std::unique_ptr<Net> StochasticPoolingOfPairs(const std::string& state) {
  auto net = MakeNet(state + kForceBackward + InputText("x", {100, 100, 1, 2}) +
                     LayerText("pool", "Pooling", "x", "y",
                               "pooling_param { pool: STOCHASTIC global_pooling: true }"));
  Values pairs(20000, 1);
  for (size_t i = 1; i < pairs.size(); i += 2) pairs[i] = 3;
  net->input("x").SetData(pairs);
  net->Forward();
  return net;
}

TEST(StochasticPooling, PicksInProportionAndSendsTheGradientToThePick) {
  const auto net = StochasticPoolingOfPairs(kTraining);
  const Values y = net->blob("y").GetData();
  EXPECT_NEAR(Mean(y), 2.5, 0.045);
  net->blob("y").SetDiff(Values(y.size(), 1));
  net->Backward();
  Values picked;
  for (const double value : y)
    picked.insert(picked.end(), {double(value == 1), double(value == 3)});
  EXPECT_EQ(net->input("x").GetDiff(), picked);
}

TEST(StochasticPooling, GivesTheExpectationInTheTestPhase) {
  EXPECT_TRUE(Close(StochasticPoolingOfPairs("")->blob("y").GetData(), Values(10000, 2.5)));
}

}  // namespace
}  // namespace crema::testing
