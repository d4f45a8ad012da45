// Each direction takes two sweeps over memory: one to sum over the batch, and one to write.
#include "backend/cpu/normalization/tuned_normalization.h"

#include <algorithm>
#include <vector>

#include "backend/channel_moments.h"
#include "backend/cpu/normalization/normalization_kernels.h"

namespace crema::cpu {
namespace {

// Sums are kept in float over this many rows, and then added up in double.
constexpr int64_t kRowsPerFloatSum = 256;
constexpr int64_t kPivotSamples = 16;

class TunedNormalization final : public NormalizationOp {
 public:
  TunedNormalization(CpuDevice& device, const NormalizationSpec& spec)
      : device_(device),
        spec_(spec),
        rows_(spec.maps.batch * spec.maps.positions),
        channels_(spec.maps.channels),
        stride_(RoundUp(channels_, kFloatsPerLine)),
        tasks_(TaskCount(device.pool(), rows_, channels_)),
        mean_(stride_),
        inverse_deviation_(stride_),
        gain_(stride_),
        bias_(stride_),
        offset_(stride_),
        tilt_(stride_) {}

  std::string name() const override { return "fused"; }

  void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
               void* y) override {
    const auto* input = static_cast<const float*>(x);
    const auto typed = ChannelWeights<float>::Of(spec_, weights);
    const double* sums = spec_.statistics == Statistics::kBatch ? SumDeviations(input) : nullptr;
    for (int64_t c = 0; c < channels_; ++c) {
      const ChannelMoments<float> moments = sums ? Observe(typed, c, sums) : typed.Stored(c);
      mean_[c] = moments.mean;
      inverse_deviation_[c] = moments.inverse_deviation;
      gain_[c] = typed.scale(c) * moments.inverse_deviation;
      bias_[c] = typed.bias(c);
    }
    Write([&](Range rows) {
      Normalize(rows, Map(), input, static_cast<const float*>(residual), static_cast<float*>(y));
    });
  }

  void Recompute(const void* x, const NormalizationWeights&, void* y) override {
    Write([&](Range rows) {
      Normalize(rows, Map(), static_cast<const float*>(x), nullptr, static_cast<float*>(y));
    });
  }

  // With g the gradient before the rectifier, and x̂ the normalised x:
  //   dbias = Σg,  dscale = Σg·x̂,  dx = gain·(g - mean(g) - x̂·mean(g·x̂)),
  // where the two means vanish unless the statistics are the batch's.
  void Backward(const void* x, const void* y, const void* dy, const NormalizationWeights&,
                const NormalizationGradients& gradients) override {
    ChannelMap map = Map();
    RectifiedGradient gradient{static_cast<const float*>(x),
                               spec_.residual ? static_cast<const float*>(y) : nullptr,
                               static_cast<const float*>(dy)};
    const bool batch = spec_.statistics == Statistics::kBatch;
    if (batch || gradients.scale || gradients.bias || gradients.residual) {
      const double* sums = Sum([&](Range rows, ChannelSums partial) {
        AddGradients(rows, map, gradient, gradients.residual.as<float>(), partial);
      });
      const double share = batch ? 1.0 / static_cast<double>(rows_) : 0;
      for (int64_t c = 0; c < channels_; ++c) {
        const double sum = sums[c], weighted = sums[stride_ + c] * inverse_deviation_[c];
        if (gradients.bias) static_cast<float*>(gradients.bias)[c] += static_cast<float>(sum);
        if (gradients.scale)
          static_cast<float*>(gradients.scale)[c] += static_cast<float>(weighted);
        offset_[c] = static_cast<float>(-gain_[c] * sum * share);
        tilt_[c] = static_cast<float>(-gain_[c] * weighted * share * inverse_deviation_[c]);
      }
    }
    if (!gradients.x) return;
    // The residual's gradient already holds g, so reading it saves reading both dy and y.
    if (gradients.residual && !gradients.residual.accumulate) {
      gradient.dy = static_cast<const float*>(gradients.residual.data);
      map.y_stride = map.residual_stride;
      map.slope = 1;
    }
    Write([&](Range rows) {
      Denormalize(rows, map, gradient, offset_.data(), tilt_.data(), gradients.x.as<float>());
    });
  }

 private:
  ChannelMap Map() const {
    const FeatureMaps& maps = spec_.maps;
    return {channels_,
            maps.stride(),
            maps.WithStride(spec_.y_stride).stride(),
            maps.WithStride(spec_.residual_stride).stride(),
            mean_.data(),
            gain_.data(),
            bias_.data(),
            spec_.relu_slope.value_or(1),
            spec_.ceiling};
  }

  // Returns Σd and Σd², where d = x - pivot. E[d²] - E[d]² suffers cancellation unless the pivot is
  // near the mean, so the pivot is the mean of a small sample. It is left in mean_.
  const double* SumDeviations(const float* x) {
    const int64_t samples = std::min(rows_, kPivotSamples);
    std::ranges::fill(mean_, 0.0f);
    for (int64_t i = 0; i < samples; ++i) {
      // Evenly spaced rows could all be the same corner of their images.
      const Range part = PartOf(rows_, i, samples);
      const float* row = x + (part.begin + part.size() * i / samples) * spec_.maps.stride();
      for (int64_t c = 0; c < channels_; ++c) mean_[c] += row[c] / static_cast<float>(samples);
    }
    return Sum([&](Range rows, ChannelSums partial) { AddDeviations(rows, Map(), x, partial); });
  }

  ChannelMoments<float> Observe(const ChannelWeights<float>& weights, int64_t c,
                                const double* sums) const {
    const auto count = static_cast<double>(rows_);
    const double shift = sums[c] / count;
    const double variance = std::max(sums[stride_ + c] / count - shift * shift, 0.0);
    return weights.Observe(c, static_cast<float>(mean_[c] + shift), static_cast<float>(variance),
                           rows_);
  }

  // Calls add(rows, sums) over all rows, and returns the totals. Each channel's first sum is at
  // [c], and its second at [stride_ + c].
  template <class Add>
  const double* Sum(const Add& add) {
    const int64_t size = 2 * stride_;
    auto* totals =
        static_cast<double*>(device_.Scratch(tasks_ * size * (sizeof(double) + sizeof(float))));
    auto* partials = reinterpret_cast<float*>(totals + tasks_ * size);
    device_.pool().Run(tasks_, [&](int64_t task, int) {
      double* total = totals + task * size;
      float* partial = partials + task * size;
      std::fill_n(total, size, 0.0);
      ForEachBlock(PartOf(rows_, task, tasks_), kRowsPerFloatSum, 4, [&](Range rows) {
        std::fill_n(partial, size, 0.0f);
        add(rows, ChannelSums{partial, partial + stride_});
        for (int64_t i = 0; i < size; ++i) total[i] += partial[i];
      });
    });
    for (int64_t task = 1; task < tasks_; ++task) {
      for (int64_t i = 0; i < size; ++i) totals[i] += totals[task * size + i];
    }
    return totals;
  }

  // Calls body(rows) over all rows. It starts with those that Sum read last, which are the
  // likeliest to be in the cache.
  template <class Body>
  void Write(const Body& body) {
    device_.pool().Run(tasks_, [&](int64_t task, int) {
      body(PartOf(rows_, device_.pool().Mirrored(task, tasks_), tasks_));
    });
  }

  CpuDevice& device_;
  NormalizationSpec spec_;
  int64_t rows_, channels_, stride_, tasks_;
  std::vector<float> mean_, inverse_deviation_, gain_, bias_;  // From the last Forward.
  std::vector<float> offset_, tilt_;
};

}  // namespace

std::unique_ptr<NormalizationOp> MakeNormalization(CpuDevice& device,
                                                   const NormalizationSpec& spec) {
  return std::make_unique<TunedNormalization>(device, spec);
}

}  // namespace crema::cpu
