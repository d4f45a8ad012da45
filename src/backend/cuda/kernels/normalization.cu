// BatchNorm, Scale, the residual add and ReLU, channels-last. Each direction reads the batch twice:
// once for the channels' sums, and once to apply them.
#include "backend/channel_moments.h"
#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/operations.h"
#include "core/math.h"

namespace crema::cuda {
namespace {

constexpr int kInFlight = 4;

// Computes Σx and Σx² for each channel. A thread sums differences from its own first value, which
// keeps the variance accurate when the mean is far larger than the spread. It then converts those
// sums to Σx and Σx² in float64.
template <class T, int kPack>
__global__ void SumMoments(const ColumnWalk walk, const T* x, const PartialSums partials) {
  AwaitEarlierKernels();
  using R = Real<T>;
  R pivot[kPack] = {}, sum[kPack] = {}, squares[kPack] = {};
  int count = 0;
  walk.Walk<2 * kInFlight>(
      /*from_end=*/true, [&](int64_t index) { return GetPack<kPack>(x, index); },
      [&](int64_t, const Pack<T, kPack>& pack) {
        for (int i = 0; i < kPack; ++i) {
          if (count == 0) pivot[i] = pack[i];
          const R distance = pack[i] - pivot[i];
          sum[i] += distance;
          squares[i] += distance * distance;
        }
        ++count;
      });
  double sums[2 * kPack];
  for (int i = 0; i < kPack; ++i) {
    const double p = pivot[i];
    sums[i] = sum[i] + count * p;
    sums[kPack + i] = squares[i] + p * (sum[i] + sums[i]);
  }
  partials.Store<kPack>(walk, sums);
}

template <class R>
struct FinishMoments {
  PartialSums partials;
  int64_t count;
  ChannelWeights<R> weights;
  ChannelMoments<R>* moments;

  __device__ void operator()(int64_t channel, const Team& team) const {
    if (weights.statistics != Statistics::kBatch) {
      moments[channel] = weights.Stored(channel);
      return;
    }
    const double mean = partials.Total(0, channel, team) / count;
    const double variance = partials.Total(1, channel, team) / count - mean * mean;
    if (team.rank() != 0) return;
    moments[channel] = weights.Observe(channel, R(mean), R(variance < 0 ? 0 : variance), count);
  }
};

template <class T, int kPack>
struct ForwardOperands {
  Pack<T, kPack> x, residual;
};

// `signs` gets a bit for each value that the rectifier passes, so that Backward need not read y.
template <class T, int kPack, bool kResidual>
__global__ void Normalize(const ColumnWalk walk, const ChannelWeights<Real<T>> weights,
                          const ChannelMoments<Real<T>>* moments, const T* x, const T* residual,
                          float slope, float ceiling, uint8_t* signs, T* y) {
  AwaitEarlierKernels();
  using R = Real<T>;
  if (!walk.has_column()) return;
  R mean[kPack], gain[kPack], bias[kPack];
  for (int i = 0; i < kPack; ++i) {
    const int channel = walk.column() * kPack + i;
    mean[i] = moments[channel].mean;
    gain[i] = moments[channel].inverse_deviation * weights.scale(channel);
    bias[i] = weights.bias(channel);
  }
  const auto load = [&](int64_t index) {
    ForwardOperands<T, kPack> in{GetPack<kPack>(x, index)};
    if constexpr (kResidual) in.residual = GetPack<kPack>(residual, index);
    return in;
  };
  walk.Walk<kInFlight>(/*from_end=*/false, load, [&](int64_t index, const auto& in) {
    R out[kPack];
    unsigned passed = 0;
    for (int i = 0; i < kPack; ++i) {
      R value = (in.x[i] - mean[i]) * gain[i] + bias[i];
      if constexpr (kResidual) value += in.residual[i];
      passed |= value > 0 && value < ceiling ? 1U << i : 0;
      out[i] = value > ceiling ? ceiling : Rectify(value, slope);
    }
    PutPack(Sink<T>{y, false}, index, out);
    if (signs) signs[index] = static_cast<uint8_t>(passed);
  });
}

// Loads the operands of both backward kernels. g is the gradient of the rectifier's input.
template <class T, int kPack>
struct BackwardSource {
  struct Loaded {
    Pack<T, kPack> x, dy;
    unsigned passed;
  };

  const T *x, *dy;
  const uint8_t* signs;
  float slope;

  __device__ Loaded operator()(int64_t index) const {
    return {GetPack<kPack>(x, index), GetPack<kPack>(dy, index), signs ? signs[index] : ~0U};
  }
  __device__ Real<T> g(const Loaded& in, int i) const {
    const Real<T> gradient = in.dy[i];
    return in.passed & 1U << i ? gradient : slope * gradient;
  }
};

// Computes Σg and Σg·(x - mean) for each channel.
template <class T, int kPack>
__global__ void SumGradients(const ColumnWalk walk, const BackwardSource<T, kPack> source,
                             const ChannelMoments<Real<T>>* moments, const PartialSums partials) {
  AwaitEarlierKernels();
  using R = Real<T>;
  R mean[kPack] = {}, sum[kPack] = {}, weighted[kPack] = {};
  if (walk.has_column()) {
    for (int i = 0; i < kPack; ++i) mean[i] = moments[walk.column() * kPack + i].mean;
  }
  walk.Walk<kInFlight>(/*from_end=*/true, source, [&](int64_t, const auto& in) {
    for (int i = 0; i < kPack; ++i) {
      const R g = source.g(in, i);
      sum[i] += g;
      weighted[i] += g * (in.x[i] - mean[i]);
    }
  });
  double sums[2 * kPack];
  for (int i = 0; i < kPack; ++i) {
    sums[i] = sum[i];
    sums[kPack + i] = weighted[i];
  }
  partials.Store<kPack>(walk, sums);
}

// One channel's coefficients in dx = gain·g + tilt·(x - mean) + shift.
template <class R>
struct alignas(4 * sizeof(R)) GradientLine {
  R mean, gain, tilt, shift;
};

template <class R>
struct FinishGradients {
  PartialSums partials;
  int64_t count;
  ChannelWeights<R> weights;
  const ChannelMoments<R>* moments;
  R *dscale, *dbias;
  GradientLine<R>* lines;

  __device__ void operator()(int64_t channel, const Team& team) const {
    const ChannelMoments<R> m = moments[channel];
    const double sum = partials.Total(0, channel, team);
    const double weighted = partials.Total(1, channel, team) * m.inverse_deviation;
    if (team.rank() != 0) return;
    if (dbias) dbias[channel] += R(sum);
    if (dscale) dscale[channel] += R(weighted);
    const R gain = weights.scale(channel) * m.inverse_deviation;
    const double share = weights.statistics == Statistics::kBatch ? -gain / double(count) : 0;
    lines[channel] = {m.mean, gain, R(share * weighted * m.inverse_deviation), R(share * sum)};
  }
};

template <class T, int kPack>
__global__ void WriteGradients(const ColumnWalk walk, const BackwardSource<T, kPack> source,
                               const GradientLine<Real<T>>* lines, const Sink<T> dx,
                               const Sink<T> dresidual) {
  AwaitEarlierKernels();
  using R = Real<T>;
  if (!walk.has_column()) return;
  GradientLine<R> line[kPack];
  for (int i = 0; i < kPack; ++i) line[i] = lines[walk.column() * kPack + i];
  walk.Walk<kInFlight>(/*from_end=*/false, source, [&](int64_t index, const auto& in) {
    R g[kPack], out[kPack];
    for (int i = 0; i < kPack; ++i) {
      g[i] = source.g(in, i);
      out[i] = line[i].gain * g[i] + (line[i].tilt * (in.x[i] - line[i].mean) + line[i].shift);
    }
    if (dx.data) PutPack(dx, index, out);
    if (dresidual.data) PutPack(dresidual, index, g);
  });
}

template <class T, int kPack>
class FusedNormalization final : public NormalizationOp {
 public:
  FusedNormalization(CudaDevice& device, const NormalizationSpec& spec)
      : device_(device),
        spec_(spec),
        channels_(spec.maps.channels),
        walk_(spec.maps.batch * spec.maps.positions, channels_ / kPack),
        moments_(device, channels_ * sizeof(ChannelMoments<R>)) {
    if (spec.backward) lines_ = Buffer(device, channels_ * sizeof(GradientLine<R>));
    if (spec.backward && spec.relu_slope) signs_ = Buffer(device, spec.maps.count() / kPack);
  }

  std::string name() const override { return "fused"; }

  void Forward(const void* x, const NormalizationWeights& weights, const void* residual,
               void* y) override {
    if (kPack > 1) RequireAligned({x, residual, y});
    const auto typed = ChannelWeights<R>::Of(spec_, weights);
    const auto* in = static_cast<const T*>(x);
    PartialSums partials{};
    if (spec_.statistics == Statistics::kBatch) {
      const dim3 grid = walk_.Grid(device_, SumMoments<T, kPack>, 2 * kInFlight);
      partials = PartialSums::InScratch(device_, 2, channels_, grid);
      LaunchBlocks(device_, grid, SumMoments<T, kPack>, walk_, in, partials);
    }
    LaunchRows(device_, channels_, partials.parts,
               FinishMoments<R>{partials, walk_.rows, typed, moments()});
    const auto kernel = residual ? Normalize<T, kPack, true> : Normalize<T, kPack, false>;
    LaunchBlocks(device_, walk_.Grid(device_, kernel, kInFlight), kernel, walk_, typed, moments(),
                 in, static_cast<const T*>(residual), slope(), spec_.ceiling, signs_.as<uint8_t>(),
                 static_cast<T*>(y));
  }

  void Backward(const void* x, const void* /*y*/, const void* dy,
                const NormalizationWeights& weights,
                const NormalizationGradients& gradients) override {
    if (kPack > 1) RequireAligned({dy, gradients.x.data, gradients.residual.data});
    const BackwardSource<T, kPack> source{static_cast<const T*>(x), static_cast<const T*>(dy),
                                          signs_.as<uint8_t>(), slope()};
    auto* lines = lines_.as<GradientLine<R>>();
    PartialSums partials{};
    if (spec_.statistics == Statistics::kBatch || gradients.scale || gradients.bias) {
      const dim3 grid = walk_.Grid(device_, SumGradients<T, kPack>, kInFlight);
      partials = PartialSums::InScratch(device_, 2, channels_, grid);
      LaunchBlocks(device_, grid, SumGradients<T, kPack>, walk_, source, moments(), partials);
    }
    LaunchRows(device_, channels_, partials.parts,
               FinishGradients<R>{partials, walk_.rows, ChannelWeights<R>::Of(spec_, weights),
                                  moments(), static_cast<R*>(gradients.scale),
                                  static_cast<R*>(gradients.bias), lines});
    if (!gradients.x && !gradients.residual) return;
    const auto kernel = WriteGradients<T, kPack>;
    LaunchBlocks(device_, walk_.Grid(device_, kernel, kInFlight), kernel, walk_, source, lines,
                 gradients.x.as<T>(), gradients.residual.as<T>());
  }

 private:
  using R = Real<T>;

  float slope() const { return spec_.relu_slope.value_or(1); }
  ChannelMoments<R>* moments() const { return moments_.as<ChannelMoments<R>>(); }

  CudaDevice& device_;
  NormalizationSpec spec_;
  int64_t channels_;
  ColumnWalk walk_;
  Buffer moments_, lines_, signs_;
};

}  // namespace

std::unique_ptr<NormalizationOp> MakeNormalization(CudaDevice& device,
                                                   const NormalizationSpec& spec) {
  if (spec.maps.layout != Layout::kChannelsLast || spec.maps.channels > INT_MAX) return nullptr;
  return VisitPack(spec.dtype, spec.maps.channels,
                   [&]<class T, int kPack>() -> std::unique_ptr<NormalizationOp> {
                     // SumMoments needs a type wider than T, so float64 is left to the reference
                     // implementation.
                     if constexpr (std::is_same_v<T, double>) {
                       return nullptr;
                     } else {
                       return std::make_unique<FusedNormalization<T, kPack>>(device, spec);
                     }
                   });
}

}  // namespace crema::cuda
