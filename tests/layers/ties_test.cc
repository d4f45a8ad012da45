// Which of several equal values wins, where the result shows it.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

constexpr int kChannels = 64, kSide = 28;

std::string Convolving(const std::string& top, const std::string& bottom,
                       const std::string& type = "Convolution") {
  return LayerText(top, type, bottom, top,
                   Text("convolution_param { kernel_size: 3 num_output: ", kChannels, " }"));
}

// Runs the layers on an image "x" in which each channel is flat.
std::unique_ptr<Net> RunOnFlatImage(const std::string& layers,
                                    const Context& context = TestContext()) {
  auto net = MakeNet(InputText("x", {1, kChannels, kSide, kSide}) + layers, context);
  RandomizeWeights(*net, 1);
  Values image;
  for (const double level : RandomValues(kChannels, 2, 0, 255))
    image.insert(image.end(), size_t{kSide} * kSide, level);
  net->input("x").SetData(image);
  net->Forward();
  return net;
}

// Whether each channel is flat, but for a margin.
bool IsFlat(const Blob& blob, int64_t margin = 0) {
  const Values values = blob.GetData();
  const int64_t side = blob.shape()[3];
  for (int64_t i = 0; i < blob.count(); ++i) {
    const int64_t x = i % side, y = i / side % side, corner = i - y * side - x;
    if (std::min(x, y) >= margin && std::max(x, y) < side - margin &&
        values[i] != values[corner + margin * side + margin])
      return false;
  }
  return true;
}

TEST(Ties, APoolingMaskOfAFlatImageHasTheFirstOfEachWindow) {
  const auto net = RunOnFlatImage(
      Convolving("a", "x") + LayerText("relu", "ReLU", "a", "a") + Convolving("b", "a") +
      LayerText("pool", "Pooling", "b", "p mask", "pooling_param { kernel_size: 2 stride: 2 }") +
      Convolving("after", "p"));
  constexpr int kInput = kSide - 4, kOutput = kInput / 2;
  Values want;
  for (int i = 0; i < kChannels * kOutput * kOutput; ++i) {
    const int row = i / kOutput % kOutput, column = i % kOutput;
    want.push_back(2 * (row * kInput + column));
  }
  EXPECT_TRUE(net->blob("mask").GetData() == want);
  // What comes after the mask is free to take the quickest method.
  for (const Plan::Step* step : net->plans().steps()) {
    const Node& node = step->node;
    if (node.is_conversion) continue;
    EXPECT_EQ(step->frame.keep_ties, node.name != "pool" && node.name != "after") << node.name;
  }
}

TEST(Ties, TheOptionOrTheVariableKeepsThemInEveryLayer) {
  const Context by_option = TestContext({.keep_ties = true});
  setenv("CREMA_KEEP_TIES", "1", /*replace=*/1);
  const Context by_variable = TestContext();
  setenv("CREMA_KEEP_TIES", "yes", /*replace=*/1);
  EXPECT_EQ(ErrorOf([] { TestContext(); }), "CREMA_KEEP_TIES must be 0 or 1, not \"yes\"");
  unsetenv("CREMA_KEEP_TIES");
  for (const Context& context : {by_option, by_variable.Alone()}) {
    const auto net =
        RunOnFlatImage(Convolving("a", "x") + Convolving("b", "x", "Deconvolution"), context);
    EXPECT_TRUE(IsFlat(net->blob("a")));
    EXPECT_TRUE(IsFlat(net->blob("b"), 2));
  }
}

TEST(Ties, ArgMaxRanksTheLaterOfEqualsFirstForAnyTopK) {
  constexpr int kLength = 50, kInner = 3;
  Values x = RandomValues(int64_t{kLength} * kInner, 1, -6, 6);
  for (double& value : x) value = std::round(value);
  x[30] = x[90] = std::nan("");
  x[60] = INFINITY;
  x[31] = -INFINITY;
  for (const int k : {1, 5, 6, 17, kLength}) {
    const auto net = MakeNet(
        InputText("x", {1, kLength, kInner}) +
        LayerText("best", "ArgMax", "x", "y", Text("argmax_param { axis: 1 top_k: ", k, "}")));
    net->input("x").SetData(x);
    net->Forward();
    Values want(static_cast<size_t>(k) * kInner);
    for (int row = 0; row < kInner; ++row) {
      std::vector<int> order(kLength);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, std::greater{}, [&](int i) {
        const double value = x[i * kInner + row];
        return std::pair(std::isnan(value) ? INFINITY : value, i);
      });
      for (int place = 0; place < k; ++place) want[place * kInner + row] = order[place];
    }
    EXPECT_EQ(net->blob("y").GetData(), want) << k;
  }
}

}  // namespace
}  // namespace crema::testing
