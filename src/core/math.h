// Float functions with no calls and no branches, so that loops over them vectorise on the CPU.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/host_device.h"

namespace crema {

CREMA_HOST_DEVICE inline double Exp(double x) { return std::exp(x); }
CREMA_HOST_DEVICE inline double Tanh(double x) { return std::tanh(x); }

// e^x = 2^n · e^r, with n = round(x / ln 2) and |r| ≤ ln 2 / 2. The result is within 2 ulp.
CREMA_HOST_DEVICE inline float Exp(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  // Past these bounds the result is 0 or infinity already. NaN passes through both tests.
  x = x < -104.0f ? -104.0f : x;
  x = x > 89.0f ? 89.0f : x;
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = x * 1.44269504f + kRounder;
  const float n = shifted - kRounder;
  const float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 is split in two for accuracy.
  const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
  const float series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * tail)));
  // 2^n is applied as two factors, since n itself can be outside a float's range of exponents.
  const uint32_t biased =
      std::bit_cast<uint32_t>(shifted) - std::bit_cast<uint32_t>(kRounder) + 254;
  return series * std::bit_cast<float>(biased / 2 << 23) *
         std::bit_cast<float>((biased - biased / 2) << 23);
#endif
}

CREMA_HOST_DEVICE inline float Tanh(float x) {
#ifdef __CUDA_ARCH__
  return tanhf(x);
#else
  // 1 - 2/(e^2x + 1) suffers cancellation near 0, so the Taylor series is used there.
  const float s = x * x;
  const float near =
      x * (1 + s * (-1.0f / 3 + s * (2.0f / 15 + s * (-17.0f / 315 + s * 62 / 2835))));
  const float far = std::copysign(1 - 2 / (Exp(2 * std::abs(x)) + 1), x);
  return s < 0.09f ? near : far;
#endif
}

template <class T>
CREMA_HOST_DEVICE T Logistic(T x) {
  return 1 / (1 + Exp(-x));
}

// log(1 + e^x), without overflow.
template <class T>
CREMA_HOST_DEVICE T Softplus(T x) {
  return (x > 0 ? x : 0) + std::log1p(Exp(-std::abs(x)));
}

template <class T>
CREMA_HOST_DEVICE T Sign(T x) {
  return x > 0 ? 1 : x < 0 ? -1 : 0;
}

// Leaky ReLU: x above zero, and slope·x below.
template <class T>
CREMA_HOST_DEVICE T Rectify(T x, float slope) {
  return x > 0 ? x : T(slope) * x;
}

// The gradient of Rectify. `sign` is its input or, if slope ≥ 0, equally its output.
template <class T>
CREMA_HOST_DEVICE T RectifyGradient(T gradient, T sign, float slope) {
  return sign > 0 ? gradient : T(slope) * gradient;
}

}  // namespace crema
