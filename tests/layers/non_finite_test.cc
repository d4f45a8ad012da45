// What layers make of infinities and NaNs. The answers are Caffe's.
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/nets.h"

namespace crema::testing {
namespace {

// Runs the layers on a row "x", and returns their blob "y".
Values ResultOf(const std::string& layers, const Values& x) {
  const auto net = MakeNet(InputText("x", {1, 1, 1, std::ssize(x)}) + layers);
  net->input("x").SetData(x);
  net->Forward();
  return net->blob("y").GetData();
}

TEST(NonFinite, PowerWithAScaleOfZeroIsAConstant) {
  const std::string power =
      LayerText("power", "Power", "x", "y", "power_param { scale: 0 shift: 3 power: 2 }");
  EXPECT_EQ(ResultOf(power, {1, INFINITY, NAN}), Values(3, 9));
}

TEST(NonFinite, PoolingWithAMaskPassesOverANan) {
  const std::string pool =
      LayerText("pool", "Pooling", "x", "y mask", "pooling_param { global_pooling: true }");
  EXPECT_EQ(ResultOf(pool, {5, NAN, 1}), Values{5});
}

TEST(NonFinite, EltwiseMaxKeepsANanOnlyFromItsSecondBottom) {
  const std::string maximum =
      LayerText("slice", "Slice", "x", "a b c", "slice_param { axis: 3 }") +
      LayerText("max", "Eltwise", "a b c", "y", "eltwise_param { operation: MAX }");
  EXPECT_EQ(ResultOf(maximum, {NAN, 5, 1}), Values{5});
  EXPECT_TRUE(std::isnan(ResultOf(maximum, {5, NAN, 1})[0]));
  EXPECT_EQ(ResultOf(maximum, {5, 1, NAN}), Values{5});
}

}  // namespace
}  // namespace crema::testing
