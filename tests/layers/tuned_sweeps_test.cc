// Layers that the CPU sweeps in a way of its own, at sizes that take several blocks.
#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

// The pooling makes "x" channels-last, as "a".
void ExpectTunedEqualsReference(const Shape& shape, const std::string& layers) {
  const std::string text = kForceBackward + InputText("x", shape) +
                           LayerText("a", "Pooling", "x", "a", "pooling_param { kernel_size: 1 }") +
                           layers;
  SCOPED_TRACE(text);
  std::vector<Values> seen;
  for (const bool optimize : {true, false}) {
    const auto net = MakeNet(text, TestContext({.optimize = optimize}));
    RandomizeWeights(*net, 1);
    net->input("x").SetData(RandomValues(shape.count(), 2));
    net->Forward();
    net->blob("y").SetDiff(RandomValues(net->blob("y").count(), 3));
    net->Backward();
    seen.insert(seen.end(),
                {net->blob("y").GetData(), net->input("x").GetDiff(), AllWeightDiffs(*net)});
  }
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Close(seen[i], seen[i + 3], 1e-4)) << "result " << i;
}

TEST(TunedSweeps, MatchTheReference) {
  const std::string means =
      LayerText("g", "Pooling", "a", "g", "pooling_param { pool: AVE global_pooling: true }");
  for (const Shape& shape : {Shape{2, 10, 41, 29}, Shape{3, 70, 9, 17}, Shape{5, 2, 1, 3}}) {
    ExpectTunedEqualsReference(shape, LayerText("y", "PReLU", "a", "y"));
    ExpectTunedEqualsReference(shape, means + LayerText("y", "Axpy", "g a a", "y"));
    ExpectTunedEqualsReference(
        shape, LayerText("y", "Permute", "a", "y", "permute_param { order: [0, 2, 3, 1] }"));
    for (const int axis : {1, 3}) {
      ExpectTunedEqualsReference(
          shape, LayerText("y", "Softmax", "a", "y", Text("softmax_param { axis: ", axis, " }")));
      ExpectTunedEqualsReference(
          shape, LayerText("y", "Reduction", "a", "y",
                           Text("reduction_param { operation: SUMSQ axis: ", axis, " }")));
    }
  }
}

}  // namespace
}  // namespace crema::testing
