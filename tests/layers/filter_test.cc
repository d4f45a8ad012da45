// Filter changes the batch size in the middle of a pass, even to nothing.
#include "tests/layers/layer_modes.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

std::string Classifier() {
  return LayerText("conv", "Convolution", "x", "x",
                   "convolution_param { num_output: 4 kernel_size: 3 }") +
         LayerText("norm", "BatchNorm", "x", "x") + LayerText("relu", "ReLU", "x", "x") +
         LayerText("fc", "InnerProduct", "x", "x", "inner_product_param { num_output: 2 }") +
         LayerText("loss", "SoftmaxWithLoss", "x label", "loss");
}

TEST(Filter, GivesWhatASmallerBatchWould) {
  constexpr int64_t kImage = int64_t{2} * 4 * 4;
  const Context context = TestContext({.precision = Precision::kFloat64});
  const std::string inputs = kTraining + InputText("x", {4, 2, 4, 4}) + InputText("label", {4});
  const auto filtered =
      MakeNet(inputs + InputText("wanted", {4}) +
                  LayerText("filter", "Filter", "x label wanted", "x label") + Classifier(),
              context);
  const auto direct = MakeNet(inputs + Classifier(), context);
  RandomizeWeights(*filtered, 0);
  RandomizeWeights(*direct, 0);
  const Values images = RandomValues(4 * kImage, 1), labels = {0, 1, 1, 0};
  filtered->input("x").SetData(images);
  filtered->input("label").SetData(labels);

  for (const Values& wanted :
       {Values{0, 1, 0, 1}, {1, 1, 1, 1}, {0, 0, 0, 0}, {1, 0, 2, -1}, {1, 1, 0, 1}}) {
    Values x, label;
    for (int i = 0; i < 4; ++i) {
      if (wanted[i] == 0) continue;
      x.insert(x.end(), images.begin() + i * kImage, images.begin() + (i + 1) * kImage);
      label.push_back(labels[i]);
    }
    double loss = 0;
    if (!label.empty()) {
      direct->input("x").Reshape({std::ssize(label), 2, 4, 4});
      direct->input("x").SetData(x);
      direct->input("label").Reshape({std::ssize(label)});
      direct->input("label").SetData(label);
      loss = direct->Forward();
      direct->Backward();
    }
    filtered->input("wanted").SetData(wanted);
    EXPECT_NEAR(filtered->Forward(), loss, 1e-12);
    filtered->Backward();
    EXPECT_TRUE(Close(AllWeightDiffs(*filtered), AllWeightDiffs(*direct), 1e-12));
    EXPECT_TRUE(Close(AllWeights(*filtered), AllWeights(*direct), 1e-12));
  }
}

TEST(Filter, TwoOfThemMayFeedOneLayer) {
  const auto net = MakeNet(InputText("x", {3}) + InputText("wanted", {3}) +
                           LayerText("first", "Filter", "x wanted", "a") +
                           LayerText("second", "Filter", "wanted wanted", "b") +
                           LayerText("sum", "Eltwise", "a b", "y"));
  net->input("x").SetData(Values{10, 20, 30});
  for (const auto& [wanted, sums] : {std::pair{Values{1, 0, 2}, Values{11, 32}},
                                     {{0, 1, 1}, {21, 31}},
                                     {{1, 1, 1}, {11, 21, 31}}}) {
    net->input("wanted").SetData(wanted);
    net->Forward();
    EXPECT_EQ(net->blob("y").GetData(), sums);
  }
}

TEST(Filter, MayLeaveNothingForAnyLayerOfOneBottom) {
  const Context context = TestContext();
  for (const Subject& subject : Subject::All()) {
    if (subject.mode.bottoms.size() != 1) continue;
    std::string text = subject.NetText();
    SCOPED_TRACE(text);
    text.insert(text.rfind("layer {"), InputText("wanted", {subject.mode.bottoms[0][0]}) +
                                           LayerText("filter", "Filter", "x0 wanted", "x0"));
    const auto net = MakeNet(text, context);
    // Some settings, such as a weight for each sample, fit no other batch size.
    const std::string error = ErrorOf([&] { net->Forward(); });
    if (error != "no error") {
      EXPECT_TRUE(Contains(error, "layer \"subject\": its weights have shape"));
      continue;
    }
    net->Backward();
    EXPECT_EQ(net->input("x0").GetDiff(), Values(subject.mode.bottoms[0].count()));
  }
}

}  // namespace
}  // namespace crema::testing
