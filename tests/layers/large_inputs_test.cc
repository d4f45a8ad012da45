// Layers whose kernels cut their work into pieces, on inputs that take several, against their
// definitions.
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

TEST(LargeInputs, AreReducedInRuns) {
  constexpr int64_t kRows = 2, kLength = 10'001;
  const auto net = MakeNet(InputText("x", {kRows, kLength}) +
                           LayerText("sum", "Reduction", "x", "y",
                                     "reduction_param { operation: SUMSQ axis: 1 coeff: 2 }"));
  const Values x = RandomValues(kRows * kLength, 1);
  net->input("x").SetData(x);
  net->Forward();
  Values want(kRows);
  for (size_t i = 0; i < x.size(); ++i) want[i / kLength] += 2 * x[i] * x[i];
  EXPECT_TRUE(Close(net->blob("y").GetData(), want, 1e-6));
}

// There are more words than owners, so some share one, and more indices than a chunk holds.
TEST(LargeInputs, ScatterEmbedsGradient) {
  constexpr int64_t kWords = 700, kIndices = 1'000, kWidth = 3;
  const auto net = MakeNet(kForceBackward + InputText("x", {kIndices}) +
                           LayerText("embed", "Embed", "x", "y",
                                     Text("embed_param { input_dim: ", kWords,
                                          " num_output: ", kWidth, " bias_term: false }")));
  Values indices = RandomValues(kIndices, 1, 0, kWords);
  for (double& index : indices) index = std::floor(index);
  const Values dy = RandomValues(kIndices * kWidth, 2);
  net->input("x").SetData(indices);
  net->Forward();
  net->blob("y").SetDiff(dy);
  net->Backward();
  Values want(kWords * kWidth);
  for (size_t i = 0; i < dy.size(); ++i)
    want[static_cast<size_t>(indices[i / kWidth]) * kWidth + i % kWidth] += dy[i];
  EXPECT_TRUE(Close(AllWeightDiffs(*net), want));
}

TEST(LargeInputs, HaveLrnWindowsThatCrossRuns) {
  constexpr int64_t kChannels = 7, kPositions = 30 * 31;
  const auto net =
      MakeNet(InputText("x", {1, kChannels, 30, 31}) +
              LayerText("norm", "LRN", "x", "y", "lrn_param { local_size: 5 alpha: 3 }"));
  const Values x = RandomValues(kChannels * kPositions, 1);
  net->input("x").SetData(x);
  net->Forward();
  Values want;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    double sum = 0;
    for (int64_t j = i - 2 * kPositions; j <= i + 2 * kPositions; j += kPositions)
      sum += j >= 0 && j < std::ssize(x) ? x[j] * x[j] : 0;
    want.push_back(x[i] * std::pow(1 + 3 * sum / 5, -0.75));
  }
  EXPECT_TRUE(Close(net->blob("y").GetData(), want));
}

}  // namespace
}  // namespace crema::testing
