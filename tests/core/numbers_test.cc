// The 16-bit types and the float functions, against their definitions.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "core/half.h"
#include "core/math.h"

namespace crema {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The value of a sign-less bit pattern, with infinity's standing for the next power of two.
double Decode(int bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits, fraction = bits % (1 << fraction_bits);
  if (exponent == 0) return std::ldexp(fraction, 1 - bias - fraction_bits);
  return std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

template <class Half>
void CheckEveryValueAndMidpoint(int fraction_bits) {
  const auto bits_of = [](float value) { return std::bit_cast<uint16_t>(Half(value)); };
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    const auto value = static_cast<float>(Decode(bits, fraction_bits));
    ASSERT_EQ(float(std::bit_cast<Half>(static_cast<uint16_t>(bits))), value);
    ASSERT_EQ(bits_of(value), bits);
    ASSERT_EQ(bits_of(-value), bits | 0x8000);

    const auto middle = static_cast<float>((value + Decode(bits + 1, fraction_bits)) / 2);
    ASSERT_EQ(bits_of(std::nextafter(middle, 0.0f)), bits);
    ASSERT_EQ(bits_of(middle), bits + bits % 2);  // Ties go to even.
    ASSERT_EQ(bits_of(std::nextafter(middle, kInfinity)), bits + 1);
  }
  EXPECT_EQ(float(Half(-kInfinity)), -kInfinity);
  EXPECT_EQ(float(Half(std::numeric_limits<float>::max())), kInfinity);
  // This NaN has only a low bit set, which rounding would lose.
  EXPECT_TRUE(std::isnan(float(Half(std::bit_cast<float>(0x7f800001)))));
}

TEST(Half, Float16RoundsToNearestEven) { CheckEveryValueAndMidpoint<Float16>(10); }
TEST(Half, BFloat16RoundsToNearestEven) { CheckEveryValueAndMidpoint<BFloat16>(7); }

// The largest error, in units of the last place, over floats of either sign up to `limit`.
double WorstError(float (*function)(float), double (*exact)(double), float limit) {
  double worst = 0;
  for (uint32_t bits = 0; bits < std::bit_cast<uint32_t>(limit); bits += 4099) {
    for (const float x : {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)}) {
      const float size = std::abs(static_cast<float>(exact(x)));
      worst = std::max(worst,
                       std::abs(function(x) - exact(x)) / (std::nextafter(size, kInfinity) - size));
    }
  }
  return worst;
}

TEST(Math, ExpIsWithinTwoUlp) { EXPECT_LE(WorstError(Exp, Exp, 88.7f), 2); }
TEST(Math, TanhIsWithinFourUlp) { EXPECT_LE(WorstError(Tanh, Tanh, 100), 4); }

TEST(Math, ExtremesSaturateAndNanPassesThrough) {
  EXPECT_EQ(Exp(0.0f), 1);
  EXPECT_EQ(Exp(-200.0f), 0);
  EXPECT_EQ(Exp(-kInfinity), 0);
  EXPECT_EQ(Exp(88.8f), kInfinity);
  EXPECT_EQ(Exp(kInfinity), kInfinity);
  EXPECT_EQ(Tanh(-kInfinity), -1);
  EXPECT_EQ(Tanh(1e30f), 1);
  EXPECT_TRUE(std::isnan(Exp(std::nanf(""))));
  EXPECT_TRUE(std::isnan(Tanh(std::nanf(""))));
}

}  // namespace
}  // namespace crema
