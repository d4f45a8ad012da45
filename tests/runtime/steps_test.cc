// Which steps a plan has: what fuses, and what views leave nothing to do for.
#include "graph/layer_registry.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema {

void RegisterSoftsignLayer(LayerRegistry& registry);

namespace testing {
namespace {

std::string ResidualBlock() {
  return InputText("x", {2, 4, 6, 6}) +
         LayerText("conv", "Convolution", "x", "a",
                   "convolution_param { num_output: 4 kernel_size: 3 pad: 1 }") +
         LayerText("norm", "BatchNorm", "a", "b") + LayerText("scale", "Scale", "b", "c") +
         LayerText("add", "Eltwise", "x c", "d") +
         LayerText("relu", "ReLU", "d", "y", "loss_weight: 1");
}

std::string StepsOf(const Net& net) {
  std::string names;
  for (const Plan::Step* step : net.plans().steps()) {
    if (!step->node.is_conversion) names += step->node.name + ' ';
  }
  return names;
}

TEST(Fusion, JoinsWhatThePhaseAndTheKeptBlobsAllow) {
  const auto steps = [](const std::string& state, const NetOptions& options, bool optimize = true) {
    return StepsOf(*MakeNet(state + ResidualBlock(), TestContext({.optimize = optimize}), options));
  };
  EXPECT_EQ(steps("", {.backward = false}), "x conv+norm+scale+add+relu ");
  EXPECT_EQ(steps(kTraining, {}), "x conv norm+scale+add+relu ");
  EXPECT_EQ(steps("", {.backward = false, .keep = {"b"}}), "x conv+norm scale+add+relu ");
  EXPECT_EQ(steps("", {.backward = false}, /*optimize=*/false), "x conv norm scale add relu ");
}

TEST(Fusion, LeavesTheWeightsAsTheyWere) {
  const auto net = MakeNet(ResidualBlock(), TestContext(), {.backward = false});
  RandomizeWeights(*net, 0);
  const Values before = AllWeights(*net);
  net->Forward();
  EXPECT_EQ(AllWeights(*net), before);
}

// With no spatial axes, no conversion stands between the fused step and the caller's blob.
TEST(Fusion, LeavesTheDiffOfAnOutputAsItWas) {
  const auto net = MakeNet(
      kForceBackward + InputText("x", {2, 1}) +
      LayerText("conv", "Convolution", "x", "y",
                "convolution_param { num_output: 1 kernel_size: 1 weight_filler { value: 3 } }") +
      LayerText("relu", "ReLU", "y", "y"));
  net->input("x").SetData(Values{-1, 1});
  net->Forward();
  net->blob("y").SetDiff(Values{5, 7});
  net->Backward();
  EXPECT_EQ(net->input("x").GetDiff(), Values({0, 21}));
  EXPECT_EQ(net->blob("y").GetDiff(), Values({5, 7}));
}

std::string Convolving(const std::string& name, const std::string& bottom, int outputs = 4) {
  return LayerText(name, "Convolution", bottom, name,
                   Text("convolution_param { num_output: ", outputs, " kernel_size: 1 }"));
}

// On the CPU, whose plans go furthest.
std::string StepsOf(const std::string& layers, bool training) {
  const std::string text = (training ? kTraining : "") + InputText("x", {2, 4, 6, 6}) + layers;
  return StepsOf(*MakeNet(text, Context::Create({}), {.backward = training}));
}

TEST(Fusion, PassesThroughADropoutThatDropsNothing) {
  const std::string layers = Convolving("conv", "x") + LayerText("drop", "Dropout", "conv", "d") +
                             LayerText("prelu", "PReLU", "d", "y", "loss_weight: 1");
  EXPECT_EQ(StepsOf(layers, /*training=*/false), "x conv+drop+prelu ");
  EXPECT_EQ(StepsOf(layers, /*training=*/true), "x conv drop prelu ");
}

TEST(Fusion, TakesEveryActivationIntoTheConvolutionBeforeIt) {
  for (const char* type : {"PReLU", "ReLU6", "Sigmoid", "TanH", "ELU", "Swish", "AbsVal", "BNLL"}) {
    EXPECT_EQ(StepsOf(Convolving("a", "x") + LayerText("f", type, "a", "a"), false), "x a+f ")
        << type;
  }
}

TEST(Fusion, TakesAPreActivationIntoTheConvolutionAfterIt) {
  EXPECT_EQ(StepsOf(Convolving("a", "x") + LayerText("norm", "BatchNorm", "a", "b") +
                        LayerText("relu", "ReLU", "b", "b") + Convolving("c", "b") +
                        LayerText("add", "Eltwise", "a c", "y"),
                    false),
            "x a norm+relu+c+add ");
}

TEST(Fusion, JoinsAGateWithItsResidual) {
  EXPECT_EQ(
      StepsOf(Convolving("a", "x") +
                  LayerText("mean", "Pooling", "a", "g",
                            "pooling_param { pool: AVE global_pooling: true }") +
                  Convolving("fc", "g") + LayerText("sigmoid", "Sigmoid", "fc", "fc") +
                  LayerText("gate", "Axpy", "fc a x", "y") + LayerText("relu", "ReLU", "y", "y"),
              false),
      "x a mean fc+sigmoid gate+relu ");
}

TEST(Fusion, TakesANewActivationWithNoEditToAPass) {
  LayerRegistry example;
  RegisterSoftsignLayer(example);
  LayerRegistry::AddAtRunTime("NewSoftsign", example.factory("Softsign"));
  const std::string layers =
      LayerText("a", "Convolution", "x", "a",
                "convolution_param { num_output: 1 kernel_size: 1 weight_filler { value: 1 } }") +
      LayerText("f", "NewSoftsign", "a", "a") +
      LayerText("sum", "Reduction", "a", "y", "loss_weight: 1");
  EXPECT_EQ(StepsOf(layers, false), "x a+f sum ");
  EXPECT_EQ(StepsOf(layers, true), "x a+f sum ");
  const auto net =
      MakeNet(kForceBackward + InputText("x", {1, 1, 1, 2}) + layers, Context::Create({}));
  net->input("x").SetData(Values{1, -3});
  EXPECT_EQ(net->Forward(), 0.5 - 0.75);
  net->Backward();
  EXPECT_EQ(net->input("x").GetDiff(), Values({1.0 / 4, 1.0 / 16}));
}

TEST(Views, LeaveNoStepForNestedConcatsOrASlice) {
  const std::string layers =
      Convolving("a", "x", 3) + Convolving("b", "x", 5) +
      LayerText("inner", "Concat", "a b", "ab") + Convolving("c", "ab", 2) +
      LayerText("outer", "Concat", "ab c", "abc") +
      LayerText("cut", "Slice", "abc", "l r", "slice_param { slice_point: 4 }") +
      Convolving("d", "l") + Convolving("e", "r") +
      LayerText("add", "Eltwise", "d e", "y", "loss_weight: 1");
  EXPECT_EQ(StepsOf(layers, false), "x a b c e d+add ");
  EXPECT_EQ(StepsOf(layers, true), "x a b c d e add ");
}

TEST(Views, LeaveNoStepForAFlattenOrAReshape) {
  const std::string layers =
      LayerText("a", "Softmax", "x", "a") + LayerText("flat", "Flatten", "a", "b") +
      LayerText("shape", "Reshape", "b", "c", "reshape_param { shape { dim: -1 dim: 3 } }") +
      LayerText("d", "InnerProduct", "c", "y",
                "inner_product_param { num_output: 2 } loss_weight: 1");
  EXPECT_EQ(StepsOf(layers, false), "x a d ");
  EXPECT_EQ(StepsOf(layers, true), "x a d ");
}

}  // namespace
}  // namespace testing
}  // namespace crema
