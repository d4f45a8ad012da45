// No pass may change a result: on random graphs, the tuned plan must agree with the plain one.
#include <map>

#include "tests/runtime/random_net.h"
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

using Observations = std::map<std::string, Values>;

// All that a caller can see of one pass.
Observations Observe(Net& net, const NetOptions& options, const Shape& input, uint64_t seed) {
  Blob& x = net.input("x");
  x.Reshape(input);
  x.SetData(RandomValues(x.count(), seed));
  Observations seen = {{"loss", {net.Forward()}}};

  // By position, since the names differ when layers work in place.
  std::vector<std::pair<int, Blob*>> readable;
  for (const Value& value : net.model().graph.values) {
    if (!value.exposed) continue;
    Blob& blob = *net.model().blobs[value.source];
    if (value.is_output) blob.SetDiff(RandomValues(blob.count(), seed + value.source));
    readable.emplace_back(value.source, &blob);
  }
  if (options.backward) net.Backward();
  for (const auto& [id, blob] : readable) {
    seen[Text("data of blob ", id)] = blob->GetData();
    seen[Text("diff of blob ", id)] = blob->GetDiff();
  }
  seen["weights"] = AllWeights(net);
  seen["weights' diffs"] = AllWeightDiffs(net);
  return seen;
}

// Runs both nets through a repeat, an edit of the weights, and a larger and a smaller input.
void ExpectAlike(Net& net, Net& reference, const NetOptions& options, const Shape& input,
                 double tolerance) {
  const Shape larger{input[0] + 1, input[1], input[2] + 3, input[3] + 1};
  const Shape smaller{2, input[1], 2, 3};
  uint64_t pass = 0;
  for (const Shape& shape : {input, input, input, larger, smaller}) {
    if (pass % 2 == 0) {
      RandomizeWeights(net, pass);
      RandomizeWeights(reference, pass);
    }
    const Observations got = Observe(net, options, shape, pass);
    for (const auto& [what, want] : Observe(reference, options, shape, pass)) {
      ASSERT_TRUE(Close(got.at(what), want, tolerance)) << what << " in pass " << pass;
    }
    ++pass;
  }
}

void ExpectTunedEqualsPlain(Precision precision, int nets, bool training, NetOptions options,
                            bool keeps_blobs = false) {
  const Context tuned = TestContext({.precision = precision});
  const Context plain = TestContext({.precision = precision, .optimize = false});
  for (int seed = 0; seed < nets && !::testing::Test::HasFailure(); ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, training);
    if (keeps_blobs) options.keep = {drawn.hidden[seed % drawn.hidden.size()], drawn.hidden[1]};
    SCOPED_TRACE(drawn.text);
    ExpectAlike(*MakeNet(drawn.text, tuned, options), *MakeNet(drawn.text, plain, options), options,
                drawn.input, precision == Precision::kFloat64 ? 1e-10 : 1e-3);
  }
}

TEST(TunedEqualsPlain, InTraining) { ExpectTunedEqualsPlain(Precision::kFloat64, 150, true, {}); }

TEST(TunedEqualsPlain, InInference) {
  ExpectTunedEqualsPlain(Precision::kFloat64, 100, false, {.backward = false});
}

TEST(TunedEqualsPlain, BackwardInTheTestPhase) {
  ExpectTunedEqualsPlain(Precision::kFloat64, 50, false, {});
}

TEST(TunedEqualsPlain, WithKeptBlobs) {
  ExpectTunedEqualsPlain(Precision::kFloat64, 100, true, {}, /*keeps_blobs=*/true);
}

// Float32 has kernels of its own. Its rounding could flip a ReLU or a maximum, and with it a
// gradient, so few nets run backward.
TEST(TunedEqualsPlain, InFloat32) {
  ExpectTunedEqualsPlain(Precision::kFloat32, 60, false, {.backward = false});
  ExpectTunedEqualsPlain(Precision::kFloat32, 20, true, {});
}

TEST(InPlace, EqualsSeparateBlobs) {
  for (const bool optimize : {false, true}) {
    const Context context = TestContext({.precision = Precision::kFloat64, .optimize = optimize});
    for (int seed = 0; seed < 30 && !HasFailure(); ++seed) {
      const RandomNet drawn = RandomNet::Draw(seed, /*training=*/true);
      SCOPED_TRACE(drawn.in_place_text);
      ExpectAlike(*MakeNet(drawn.in_place_text, context), *MakeNet(drawn.text, context), {},
                  drawn.input, 0);
    }
  }
}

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
  for (const Plan::Step& step : net.plan().steps()) {
    if (!step.node.name.starts_with("convert:")) names += step.node.name + ' ';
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

TEST(MemoryReuse, ALongChainNeedsOnlyTwoBuffersForInference) {
  std::string text = InputText("x", {1024});
  for (int i = 0; i < 20; ++i) text += LayerText(Text("tanh", i), "TanH", "x", "x");
  const size_t blob_bytes = 1024 * sizeof(float), input_and_output = 2;
  EXPECT_EQ(MakeNet(text, TestContext(), {.backward = false})->plan().value_bytes(),
            (input_and_output + 2) * blob_bytes);
}

}  // namespace
}  // namespace crema::testing
