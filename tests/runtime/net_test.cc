#include "runtime/net.h"

#include <cmath>
#include <thread>

#include "io/files.h"
#include "runtime/weights/weights_file.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"
#include "tests/support/scratch_folder.h"

namespace crema::testing {
namespace {

// top = factor·bottom, with one weight.
std::string Times(const std::string& name, const std::string& bottom, const std::string& top,
                  double factor, const std::string& more = "") {
  return LayerText(name, "Scale", bottom, top,
                   Text("scale_param { num_axes: 0 filler { value: ", factor, " } } ", more));
}

// x is 5.
std::unique_ptr<Net> RunBothWays(const std::string& layers, double* loss = nullptr) {
  auto net = MakeNet(InputText("x", {1}) + layers);
  net->input("x").SetData(Values{5});
  const double result = net->Forward();
  if (loss) *loss = result;
  net->Backward();
  return net;
}

bool Selects(const std::string& state, const std::string& rules) {
  const auto net = MakeNet(Text("state { ", state, " }", InputText("x", {1}),
                                LayerText("maybe", "ReLU", "x", "y", rules)));
  return net->model().layers.size() == 2;
}

TEST(NetState, SelectsByPhase) {
  EXPECT_TRUE(Selects("phase: TRAIN", "include { phase: TRAIN }"));
  EXPECT_FALSE(Selects("phase: TEST", "include { phase: TRAIN }"));
  EXPECT_FALSE(Selects("", "exclude { phase: TEST }"));
  EXPECT_TRUE(Selects("phase: TRAIN", "exclude { phase: TEST }"));
}

TEST(NetState, SelectsByLevelWithBothEndsIncluded) {
  for (int level = 0; level < 5; ++level) {
    EXPECT_EQ(Selects(Text("level: ", level), "include { min_level: 1 max_level: 3 }"),
              level >= 1 && level <= 3);
  }
}

TEST(NetState, NeedsAllOfOneRuleButOnlyOneOfTheRules) {
  EXPECT_TRUE(Selects("stage: ['a', 'b']", "include { stage: ['a', 'b'] }"));
  EXPECT_FALSE(Selects("stage: 'a'", "include { stage: ['a', 'b'] }"));
  EXPECT_TRUE(Selects("stage: 'a'", "include { stage: 'b' } include { stage: 'a' }"));
  EXPECT_FALSE(Selects("stage: ['a', 'b']", "include { stage: 'a' not_stage: 'b' }"));
  EXPECT_FALSE(Selects("stage: 'a'", "exclude { stage: 'b' } exclude { stage: 'a' }"));
}

TEST(NetState, RunIsTestWithoutTheLayersThatNeedLabels) {
  EXPECT_TRUE(Selects("phase: RUN", "include { phase: TEST }"));
  EXPECT_FALSE(Selects("phase: TEST", "include { phase: RUN }"));
  const auto net = MakeNet("state { phase: RUN }" + InputText("x", {1, 2}) +
                           InputText("label", {1}) + LayerText("drop", "Dropout", "x", "y") +
                           LayerText("loss", "SoftmaxWithLoss", "y label", "loss") +
                           Times("later", "loss", "z", 2));
  net->input("x").SetData(Values{3, 4});
  EXPECT_EQ(net->Forward(), 0);
  EXPECT_EQ(net->blob("y").GetData(), Values({3, 4}));
  EXPECT_EQ(net->model().layers.size(), 3);
}

TEST(Net, RunsAPartBetweenKeptBlobs) {
  const auto net = MakeNet(InputText("x", {1}) + Times("a", "x", "y", 2) + Times("b", "y", "z", 3) +
                               Times("c", "z", "out", 5),
                           TestContext(), {.keep = {"y"}});
  net->blob("y").SetData(Values{7});
  net->Forward("b", "");
  EXPECT_EQ(net->blob("out").GetData(), Values({105}));
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Backward(); }), "of the whole net"));
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Forward("c", ""); }), "the blob \"z\" crosses"));
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Forward("b", "a"); }), "comes after"));
}

TEST(Net, RefusesBackwardWithWeightsThatForwardDidNotUse) {
  const auto net = MakeNet(InputText("x", {1}) + Times("a", "x", "y", 2, "loss_weight: 1"));
  net->Forward();
  net->weights("a")[0]->SetData(Values{3});
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Backward(); }), "between Forward and Backward"));
}

TEST(Net, RefusesToLoadImpossibleStatistics) {
  const ScratchFolder folder;
  const auto net = MakeNet(InputText("x", {2}) + LayerText("norm", "BatchNorm", "x", "y"));
  net->weights("norm")[1]->SetData(Values{-0.5});
  net->weights("norm")[2]->SetData(Values{1});
  for (const char* name : {"weights", "weights.h5"}) {
    SaveWeights(*net, folder.Path(name));
    EXPECT_TRUE(Contains(ErrorOf([&] { LoadWeights(folder.Path(name), *net); }),
                         "layer \"norm\": its statistics are impossible"));
  }
}

TEST(Net, SwitchesAndResetsStatistics) {
  const auto net = MakeNet(kTraining + InputText("x", {2, 1}) +
                           LayerText("norm", "BatchNorm", "x", "y",
                                     "batch_norm_param { scale_filler { type: 'uniform' } }"));
  const Values filled = AllWeights(*net);
  net->weights("norm")[3]->SetData(Values{1});
  const auto output_for = [&](const Values& x) {
    net->input("x").SetData(x);
    net->Forward();
    return net->blob("y").GetData();
  };
  EXPECT_TRUE(Close(output_for({1, 3}), {-1, 1}));
  net->UseGlobalStatistics(true);
  EXPECT_TRUE(Close(output_for({2, 4}), {0, std::sqrt(2)}));
  net->UseGlobalStatistics({});
  EXPECT_TRUE(Close(output_for({2, 4}), {-1, 1}));
  net->ResetStatistics();
  EXPECT_EQ(AllWeights(*net), Values({0, 0, 0, 1, 0}));
  net->FillWeights(5);
  EXPECT_NE(AllWeights(*net)[3], 1);
  EXPECT_NE(AllWeights(*net)[3], filled[3]);
}

TEST(Net, SumsWeightedLossesIncludingThoseThatAreRead) {
  double loss = 0;
  const auto net = RunBothWays(
      Times("a", "x", "y", 2, "loss_weight: 0.5") + Times("b", "y", "z", 3, "loss_weight: 2"),
      &loss);
  EXPECT_EQ(loss, 0.5 * 10 + 2 * 30);
  EXPECT_EQ(AllWeightDiffs(*net), Values({(0.5 + 2 * 3) * 5, 2 * 10}));
}

TEST(Net, AddsUpTheGradientsOfSharedWeights) {
  const auto net = RunBothWays(Times("a", "x", "y", 3, "param { name: 'w' }") +
                               Times("b", "y", "z", 0, "param { name: 'w' } loss_weight: 1"));
  EXPECT_EQ(net->blob("z").GetData(), Values({45}));
  EXPECT_EQ(AllWeightDiffs(*net), Values({2 * 3 * 5}));
}

TEST(Net, RefusesSharedWeightsThatDisagree) {
  const std::string first = Times("a", "x", "y", 1, "param { name: 'w' lr_mult: 1 }");
  const auto error = [&](const std::string& second) {
    return ErrorOf([&] { RunBothWays(first + second); });
  };
  EXPECT_TRUE(Contains(error(Times("b", "y", "z", 1, "param { name: 'w' lr_mult: 2 }")),
                       "net:3: layer \"b\": lr_mult 2 differs"));
  const auto vector = [](const char* mode) {
    return LayerText("b", "Scale", "y", "z",
                     Text("scale_param { axis: 0 } param { name: 'w' share_mode: ", mode, " }"));
  };
  EXPECT_TRUE(Contains(error(vector("STRICT")), "has shape (1) here, but () in the layer"));
  EXPECT_EQ(error(vector("PERMISSIVE")), "no error");
}

TEST(Net, StopsGradientsAtFrozenWeightsAndPropagateDown) {
  const auto gradients = [](const char* first, const char* second) {
    return AllWeightDiffs(*RunBothWays(Times("a", "x", "y", 2, first) +
                                       Times("b", "y", "z", 3, Text("loss_weight: 1 ", second))));
  };
  EXPECT_EQ(gradients("", ""), Values({15, 10}));
  EXPECT_EQ(gradients("param { lr_mult: 0 }", ""), Values({0, 10}));
  EXPECT_EQ(gradients("", "param { lr_mult: 0 }"), Values({15, 0}));
  EXPECT_EQ(gradients("", "propagate_down: false"), Values({0, 10}));
}

TEST(Net, GivesInputsAGradientOnlyWhenForced) {
  const std::string layer = Times("a", "x", "y", 2, "loss_weight: 1");
  EXPECT_EQ(RunBothWays(layer)->input("x").GetDiff(), Values({0}));
  EXPECT_EQ(RunBothWays(layer + kForceBackward)->input("x").GetDiff(), Values({2}));
}

TEST(Net, ASecondPassAddsToWeightDiffsButAssignsInputDiffs) {
  const auto net = RunBothWays(Times("a", "x", "y", 2, "loss_weight: 1") + kForceBackward);
  EXPECT_TRUE(Contains(ErrorOf([&] { net->Backward(); }), "needs a Forward before it"));
  net->Forward();
  net->Backward();
  EXPECT_EQ(AllWeightDiffs(*net), Values({10}));
  EXPECT_EQ(net->input("x").GetDiff(), Values({2}));
}

TEST(Net, ShowsAHiddenBlobOnlyIfItIsKept) {
  const std::string text = InputText("x", {1}) + Times("a", "x", "y", 2) + Times("b", "y", "z", 3);
  EXPECT_TRUE(Contains(ErrorOf([&] { MakeNet(text)->blob("y"); }), "`keep`"));
  const auto net = MakeNet(text, TestContext(), {.keep = {"y"}});
  net->input("x").SetData(Values{5});
  net->Forward();
  EXPECT_EQ(net->blob("y").GetData(), Values({10}));
}

TEST(Net, FollowsAnInputToAnotherNumberOfAxes) {
  const auto net =
      MakeNet(InputText("x", {1, 2, 2, 2}) +
              LayerText("scale", "Scale", "x", "y", "scale_param { filler { value: 2 } }"));
  net->input("x").Reshape({2, 2});
  net->input("x").SetData(Values{1, 2, 3, 4});
  net->Forward();
  EXPECT_EQ(net->blob("y").shape(), Shape({2, 2}));
  EXPECT_EQ(net->blob("y").GetData(), Values({2, 4, 6, 8}));
}

TEST(Net, RecoversFromAReshapeThatItsWeightsCannotFollow) {
  const auto net =
      MakeNet(InputText("x", {1, 2}) +
              LayerText("fc", "InnerProduct", "x", "y",
                        "inner_product_param { num_output: 1 weight_filler { value: 2 } }"));
  net->input("x").Reshape({1, 3});
  EXPECT_EQ(ErrorOf([&] { net->Forward(); }),
            "net:2: layer \"fc\": its weights have shape (1, 2), but the new input needs (1, 3)");
  net->input("x").Reshape({2, 2});
  net->input("x").SetData(Values{1, 2, 3, 4});
  net->Forward();
  EXPECT_EQ(net->blob("y").GetData(), Values({6, 14}));
}

TEST(Net, SharesWeightsInOrderAmongLayersOfOneName) {
  const auto layers = [](double first, double second) {
    return InputText("x", {1}) + Times("same", "x", "x", first) +
           LayerText("same", "ReLU", "x", "x") + Times("same", "x", "x", second);
  };
  const Context context = TestContext();
  const auto source = MakeNet(layers(2, 3), context), net = MakeNet(layers(0, 0), context);
  net->ShareWeightsWith(*source);
  EXPECT_EQ(AllWeights(*net), Values({2, 3}));
}

TEST(Net, NetsOnSeparateThreadsAreIndependent) {
  const auto run = [](Values* result) {
    const auto net =
        MakeNet(kTraining + InputText("x", {64, 64}) + LayerText("drop", "Dropout", "x", "y"));
    net->input("x").SetData(RandomValues(64 * 64, 0));
    for (int run = 0; run < 50; ++run) net->Forward();
    *result = net->blob("y").GetData();
  };
  Values alone, first, second;
  run(&alone);
  std::thread other(run, &first);
  run(&second);
  other.join();
  EXPECT_EQ(first, alone);
  EXPECT_EQ(second, alone);
}

class WeightsFile : public ::testing::Test {
 protected:
  WeightsFile() {
    SaveWeights(*MakeNet(input_ + Times("a", "x", "y", 2) + Times("b", "y", "z", 3)), path_);
  }

  const ScratchFolder folder_;
  const std::string path_ = folder_.Path("w"), input_ = InputText("x", {1, 1});
};

TEST_F(WeightsFile, LoadsByNameInAnyPrecisionAndListsTheLayersLeft) {
  const auto net = MakeNet(input_ + Times("new", "x", "y", 7) + Times("b", "y", "z", 0),
                           TestContext({.precision = Precision::kFloat64}));
  EXPECT_EQ(LoadWeights(path_, *net), std::vector<std::string>({"new"}));
  EXPECT_EQ(AllWeights(*net), Values({7, 3}));
}

TEST_F(WeightsFile, RefusesWhatDoesNotFit) {
  const auto error = [&](const std::string& path, const std::string& layer) {
    return ErrorOf([&] { LoadWeights(path, *MakeNet(input_ + layer)); });
  };
  const std::string fitting = Times("a", "x", "y", 0), bytes = ReadFile(path_, 1 << 20);
  EXPECT_EQ(error(path_, LayerText("a", "Scale", "x", "y")),
            path_ + ": layer \"a\": the stored shape is (), but the net needs (1)");
  EXPECT_TRUE(Contains(error(path_, Times("c", "x", "y", 0)), "for none of the net's layers"));
  EXPECT_TRUE(Contains(error(folder_.Write("empty", ""), fitting), "for none of the net's layers"));
  EXPECT_TRUE(Contains(error(folder_.Write("cut", bytes.substr(0, bytes.size() - 3)), fitting),
                       "damaged or cut short"));

  const std::string two("\x2a\x04\0\0\0\x40", 6), nan("\x2a\x04\0\0\xc0\x7f", 6);
  const std::string diverged = std::string(bytes).replace(bytes.find(two), two.size(), nan);
  EXPECT_TRUE(Contains(error(folder_.Write("nan", diverged), fitting),
                       "layer \"a\": its weights are not finite"));
}

TEST_F(WeightsFile, IsNotOverwrittenByWeightsThatAreNotFinite) {
  const auto net = MakeNet(input_ + Times("a", "x", "y", 0));
  net->weights("a")[0]->SetData(Values{std::nan("")});
  EXPECT_TRUE(Contains(ErrorOf([&] { SaveWeights(*net, path_); }), "not finite"));
  LoadWeights(path_, *net);
  EXPECT_EQ(AllWeights(*net), Values({2}));
}

}  // namespace
}  // namespace crema::testing
