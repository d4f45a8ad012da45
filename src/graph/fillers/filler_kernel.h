#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "graph/run_state.h"

namespace crema {

// Random numbers for filling: fixed ones for weights, and new ones in each run for data.
struct FillSource {
  RunHandle run;
  CREMA_HOST_DEVICE Random get() const {
    return run.state ? run.sequence.Fork(run.state->run) : run.sequence;
  }
};

// value · *factor, where a null factor is 1.
template <class T>
struct FillConstant {
  T value;
  const float* factor;
  T* out;
  CREMA_HOST_DEVICE void operator()(int64_t i) const { out[i] = factor ? value * *factor : value; }
};
CREMA_REAL_KERNEL(FillConstant);

// Each row is just a block of kRun consecutive values, so that the random sequence is derived once
// for the block rather than for each value.
template <class Draw, class T>
struct FillRandom {
  static constexpr int64_t kRun = 4096;
  Draw draw;
  FillSource source;
  int64_t count;
  T* out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t part, const Team& team) const {
    const Random random = source.get();
    const int64_t end = count < (part + 1) * kRun ? count : (part + 1) * kRun;
    for (int64_t i = part * kRun + team.rank(); i < end; i += team.size())
      out[i] = draw(random, source.run.skipped + i);
  }
};

struct DrawUniform {
  float low, high;
  CREMA_HOST_DEVICE float operator()(const Random& random, int64_t i) const {
    return low + (high - low) * random.Uniform(i);
  }
};
CREMA_KERNEL_INSTANCE(FillRandom<DrawUniform, float>);
CREMA_KERNEL_INSTANCE(FillRandom<DrawUniform, double>);

struct DrawGaussian {
  float mean, deviation;
  float density = 1;  // The share of values that are not zeroed.
  CREMA_HOST_DEVICE float operator()(const Random& random, int64_t i) const {
    if (density < 1 && random.Uniform(~i) >= density) return 0;
    return mean + deviation * random.Gaussian(i);
  }
};
CREMA_KERNEL_INSTANCE(FillRandom<DrawGaussian, float>);
CREMA_KERNEL_INSTANCE(FillRandom<DrawGaussian, double>);

struct DrawBinomial {
  int trials;
  float probability;
  CREMA_HOST_DEVICE float operator()(const Random& random, int64_t i) const {
    int successes = 0;
    for (int trial = 0; trial < trials; ++trial) {
      successes += random.Uniform(i * trials + trial) < probability;
    }
    return static_cast<float>(successes);
  }
};
CREMA_KERNEL_INSTANCE(FillRandom<DrawBinomial, float>);
CREMA_KERNEL_INSTANCE(FillRandom<DrawBinomial, double>);

template <class T>
struct DivideRowsByNorms {
  int64_t length;
  bool is_euclidean;  // True for the L2 norm, and false for the plain sum.
  T* values;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    T* first = values + row * length;
    double sum = 0;
    for (int64_t i = team.rank(); i < length; i += team.size())
      sum += is_euclidean ? first[i] * first[i] : first[i];
    sum = is_euclidean ? std::sqrt(team.Sum(sum) + 1e-12) : team.Sum(sum);
    for (int64_t i = team.rank(); i < length; i += team.size()) first[i] /= T(sum);
  }
};
CREMA_REAL_KERNEL(DivideRowsByNorms);

// The square kernel with which a deconvolution interpolates: a tent along each axis.
template <class T>
struct FillBilinear {
  int64_t side;
  T* out;

  CREMA_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t factor = (side + 1) / 2;
    const auto tent = [&](int64_t at) { return 1 - std::abs(T(at) - T(side - 1) / 2) / T(factor); };
    out[i] = tent(i % side) * tent(i / side % side);
  }
};
CREMA_REAL_KERNEL(FillBilinear);

}  // namespace crema
