// A margin changes each sample's score for its own label, and leaves the others.
#pragma once

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

struct Margined {
  double value, slope;
};

// AM-Softmax adds `bias` to a score that is above -bias. In run t, the bias is base + (1 +
// gamma·t)^power - 1, clamped to [least, most].
struct AdditiveMargin {
  double base = 0, gamma = 0, power = 1, least = 0, most = 0, first_run = 0;

  CREMA_HOST_DEVICE double Bias(uint64_t run) const {
    const double bias = base + std::pow(1 + gamma * (first_run + double(run)), power) - 1;
    return std::fmin(std::fmax(bias, least), most);
  }
  CREMA_HOST_DEVICE Margined operator()(double score, uint64_t run) const {
    const double bias = Bias(run);
    return {score > -bias ? score + bias : score, 1};
  }
};

// On a GPU, std::cos and std::sin need stack memory for huge arguments. cospi and sinpi do not.
#ifdef __CUDA_ARCH__
__device__ inline double Cosine(double angle) { return cospi(angle * M_1_PI); }
__device__ inline double Sine(double angle) { return sinpi(angle * M_1_PI); }
#else
inline double Cosine(double angle) { return std::cos(angle); }
inline double Sine(double angle) { return std::sin(angle); }
#endif

// ArcFace: cos θ becomes cos(factor·θ + angle) - shift.
struct AngularMargin {
  double factor, angle, shift;
  bool stays_monotone;  // If set, the result is cos θ - angle·sin(angle) once θ + angle ≥ π.

  CREMA_HOST_DEVICE Margined operator()(double score, uint64_t /*run*/) const {
    if (stays_monotone && score <= -Cosine(angle)) return {score - angle * Sine(angle), 1};
    const double cosine = score > 1 ? 1 : score < -1 ? -1 : score;
    const double turned = factor * std::acos(cosine) + angle, sine = std::sqrt(1 - cosine * cosine);
    return {Cosine(turned) - shift, sine > 0 ? factor * Sine(turned) / sine : 1};
  }
};

// Writes the scores with their margins or, if `dy` is not null, the scores' gradient.
template <class Margin, class T>
struct ApplyMargin {
  Margin margin;
  Labelled<T> x;
  bool skips_negative_labels;
  const T* dy;
  Sink<T> out;

  template <class Team>
  CREMA_HOST_DEVICE void operator()(int64_t row, const Team& team) const {
    const int64_t label =
        skips_negative_labels && x.labels[row] < 0 ? LabelRule::kSkipped : x.Label(row);
    const int64_t start = x.rows.Start(row);
    ForOwn(team, 0, x.rows.length, [&](int64_t c) {
      T value = (dy ? dy : x.scores)[start + c];
      if (c == label) {
        const Margined own = margin(x.Score(row, c), x.run.state->run);
        value = T(dy ? value * own.slope : own.value);
      }
      out.Put(start + c, value);
    });
  }
};
CREMA_KERNEL_INSTANCE(ApplyMargin<AdditiveMargin, float>);
CREMA_KERNEL_INSTANCE(ApplyMargin<AdditiveMargin, double>);
CREMA_KERNEL_INSTANCE(ApplyMargin<AngularMargin, float>);
CREMA_KERNEL_INSTANCE(ApplyMargin<AngularMargin, double>);

template <class T>
struct ShowBias {
  AdditiveMargin margin;
  RunHandle run;
  T* bias;
  CREMA_HOST_DEVICE void operator()(int64_t) const { *bias = T(margin.Bias(run.state->run)); }
};
CREMA_REAL_KERNEL(ShowBias);

}  // namespace crema
