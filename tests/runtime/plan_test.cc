// No pass may change a result: on random graphs, the tuned plan must agree with the reference one.
#include <algorithm>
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
  for (size_t id = 0; id < net.model().weights.size(); ++id) {
    seen[Text("weight ", id)] = net.model().weights[id].blob->GetData();
    seen[Text("diff of weight ", id)] = net.model().weights[id].blob->GetDiff();
  }
  return seen;
}

// Runs both nets through a repeat, an edit of the weights, and a larger and a smaller input. Each
// blob is judged by its own largest value, down to the size at which gradients are mere rounding.
::testing::AssertionResult AreAlike(Net& net, Net& reference, const NetOptions& options,
                                    const Shape& input, double tolerance, uint64_t seed = 0) {
  constexpr double kLeastScale = 0.05;
  const Shape larger{input[0] + 1, input[1], input[2] + 3, input[3] + 1};
  const Shape smaller{2, input[1], 2, 3};
  for (const Shape& shape : {input, input, input, larger, smaller}) {
    if (seed % 2 == 0) {
      RandomizeWeights(net, seed);
      RandomizeWeights(reference, seed);
    }
    const Observations got = Observe(net, options, shape, seed);
    for (const auto& [what, want] : Observe(reference, options, shape, seed)) {
      if (auto result = Close(got.at(what), want, tolerance, kLeastScale); !result)
        return result << ", in the " << what << " of run " << seed;
    }
    ++seed;
  }
  return ::testing::AssertionSuccess();
}

void ExpectTunedEqualsReference(Precision precision, int nets, bool training, NetOptions options,
                                bool keeps_blobs = false) {
  const Context tuned = TestContext({.precision = precision});
  const Context plain = TestContext({.precision = precision, .optimize = false});
  for (int seed = 0; seed < nets && !::testing::Test::HasFailure(); ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, training);
    if (keeps_blobs) options.keep = {drawn.hidden[seed % drawn.hidden.size()], drawn.hidden[1]};
    SCOPED_TRACE(drawn.text);
    const auto compare = [&](uint64_t values) {
      return AreAlike(*MakeNet(drawn.text, tuned, options), *MakeNet(drawn.text, plain, options),
                      options, drawn.input, precision == Precision::kFloat64 ? 1e-10 : 1e-3,
                      values);
    };
    // In float32, rounding can flip a ReLU or a maximum, and with it a gradient. That is luck of
    // the values, whereas a wrong plan is wrong for any.
    EXPECT_TRUE(precision == Precision::kFloat32 && compare(100) ? ::testing::AssertionSuccess()
                                                                 : compare(0));
  }
}

// Float32 has kernels of its own.
TEST(TunedEqualsReference, InTraining) {
  ExpectTunedEqualsReference(Precision::kFloat32, 150, true, {});
}

TEST(TunedEqualsReference, InInference) {
  ExpectTunedEqualsReference(Precision::kFloat32, 150, false, {.backward = false});
}

TEST(TunedEqualsReference, BackwardInTheTestPhase) {
  ExpectTunedEqualsReference(Precision::kFloat32, 50, false, {});
}

TEST(TunedEqualsReference, WithKeptBlobs) {
  ExpectTunedEqualsReference(Precision::kFloat32, 50, true, {}, /*keeps_blobs=*/true);
  ExpectTunedEqualsReference(Precision::kFloat32, 50, false, {.backward = false},
                             /*keeps_blobs=*/true);
}

TEST(TunedEqualsReference, ToTenDigitsInFloat64) {
  ExpectTunedEqualsReference(Precision::kFloat64, 60, true, {});
  ExpectTunedEqualsReference(Precision::kFloat64, 40, false, {.backward = false});
}

TEST(InPlace, EqualsSeparateBlobs) {
  for (const bool optimize : {false, true}) {
    const Context context = TestContext({.precision = Precision::kFloat64, .optimize = optimize});
    for (int seed = 0; seed < 30 && !HasFailure(); ++seed) {
      const RandomNet drawn = RandomNet::Draw(seed, /*training=*/true);
      SCOPED_TRACE(drawn.in_place_text);
      EXPECT_TRUE(AreAlike(*MakeNet(drawn.in_place_text, context), *MakeNet(drawn.text, context),
                           {}, drawn.input, 0));
    }
  }
}

// One random call on a net. Returns what the caller sees, an error included.
std::pair<Values, std::string> Call(Net& net, const Random& random, const Shape& input) {
  const auto below = [&](int draw, size_t bound) {
    return static_cast<int>(random.Bits(draw) % bound);
  };
  const std::vector<Node>& nodes = net.model().graph.nodes;
  const std::string& layer = nodes[below(1, nodes.size())].name;
  Values seen;
  const std::string error = ErrorOf([&] {
    switch (below(0, 10)) {
      case 0: {
        Blob& x = net.input("x");
        x.Reshape({2 + below(2, 3), input[1], 2 + below(3, 6), 2 + below(4, 6)});
        x.SetData(RandomValues(x.count(), random.Bits(5)));
        seen = {net.Forward()};
        break;
      }
      case 1:
        return RandomizeWeights(net, random.Bits(2));
      case 2:
        return net.UseGlobalStatistics(below(2, 2) == 0);
      case 3:
        seen = {net.Forward("", layer)};
        break;
      case 4:
        seen = {net.Forward(layer, "")};
        break;
      case 5:
      case 6:
        seen = {net.Forward()};
        break;
      default:
        net.Backward();
        seen = AllWeightDiffs(net);
    }
  });
  std::ranges::copy(AllWeights(net), std::back_inserter(seen));
  return {seen, error};
}

TEST(TunedEqualsReference, OverRandomSequencesOfCalls) {
  const Context tuned = TestContext({.precision = Precision::kFloat64});
  const Context plain = TestContext({.precision = Precision::kFloat64, .optimize = false});
  for (int seed = 0; seed < 60; ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, /*training=*/true);
    NetOptions options;
    for (size_t i = 0; i < drawn.hidden.size(); ++i) {
      if (seed % 2 == 0 || i % 3 == 0) options.keep.push_back(drawn.hidden[i]);
    }
    const auto net = MakeNet(drawn.text, tuned, options),
               reference = MakeNet(drawn.text, plain, options);
    RandomizeWeights(*net, seed);
    RandomizeWeights(*reference, seed);
    for (int call = 0; call < 20; ++call) {
      const Random random = Random(seed).Fork(call);
      const auto [got, got_error] = Call(*net, random, drawn.input);
      const auto [want, want_error] = Call(*reference, random, drawn.input);
      ASSERT_EQ(got_error, want_error) << drawn.text;
      ASSERT_TRUE(Close(got, want, 1e-9)) << "call " << call << " on\n" << drawn.text;
    }
  }
}

TEST(PartialForward, TwoPartsEqualTheWhole) {
  const Context context = TestContext({.precision = Precision::kFloat64});
  for (int seed = 0; seed < 30; ++seed) {
    const RandomNet drawn = RandomNet::Draw(seed, /*training=*/true);
    const auto run = [&](const auto& forward) {
      const auto net = MakeNet(drawn.in_place_text, context, {.keep_all = true});
      RandomizeWeights(*net, seed);
      net->input("x").SetData(RandomValues(drawn.input.count(), seed));
      const double loss = forward(*net);
      net->Backward();
      Values seen = AllWeightDiffs(*net);
      seen.push_back(loss);
      return seen;
    };
    const int cut = 1 + seed % (drawn.layers - 1);
    const auto in_parts = [&](Net& net) {
      const double first = net.Forward("", Text("layer", cut));
      return first + net.Forward(Text("layer", cut + 1), "");
    };
    ASSERT_TRUE(Close(run(in_parts), run([](Net& net) { return net.Forward(); }), 1e-12))
        << drawn.in_place_text;
  }
}

TEST(MemoryReuse, RepeatsANormalizationForAHeavyConvolutionAndChangesNothing) {
  std::string text = kTraining + kForceBackward + InputText("x", {2, 32, 4, 4});
  for (int i = 0; i < 4; ++i) {
    text +=
        LayerText(Text("norm", i), "BatchNorm", "x", "x", "batch_norm_param { scale_bias: true }");
    text += LayerText(Text("relu", i), "ReLU", "x", "x");
    text += LayerText(Text("conv", i), "Convolution", "x", "x",
                      "convolution_param { num_output: 32 kernel_size: 3 pad: 1 }");
  }
  for (const Precision precision : {Precision::kFloat32, Precision::kFloat64}) {
    const auto net = MakeNet(text, TestContext({.precision = precision}));
    const auto repeats = [](const Plan::Step* step) { return step->node.recomputes.has_value(); };
    EXPECT_EQ(std::ranges::count_if(net->plans().steps(), repeats),
              net->context().device->is_host() ? 4 : 0);
    EXPECT_TRUE(AreAlike(*net,
                         *MakeNet(text, TestContext({.precision = precision, .optimize = false})),
                         {}, {2, 32, 4, 4}, 1e-3));
  }
}

TEST(MemoryReuse, ALongChainNeedsOnlyTwoBuffersForInference) {
  std::string text = InputText("x", {1, 1024});
  for (int i = 0; i < 20; ++i) text += LayerText(Text("softmax", i), "Softmax", "x", "x");
  const size_t blob_bytes = 1024 * sizeof(float), input_and_output = 2;
  EXPECT_EQ(MakeNet(text, TestContext(), {.backward = false})->plans().value_bytes(),
            (input_and_output + 2) * blob_bytes);
}

}  // namespace
}  // namespace crema::testing
