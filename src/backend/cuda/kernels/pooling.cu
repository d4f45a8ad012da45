// Channels-last pooling over one or two axes, a pack of channels for each thread.
#include <cfloat>
#include <climits>

#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/operations.h"

namespace crema::cuda {
namespace {

constexpr uint8_t kNoWinner = UINT8_MAX;

// The coordinates of a thread's pack. Sizes fit an int, and 32-bit division is several times
// cheaper than 64-bit.
struct Place {
  int image, y, x, pack;

  __device__ Place(unsigned index, unsigned height, unsigned width, unsigned packs)
      : image(index / packs / width / height),
        y(index / packs / width % height),
        x(index / packs % width),
        pack(index % packs) {}
};

template <class T, int kPack, bool kMax>
struct Pool {
  WindowAxis rows, columns;
  int packs;
  const T* x;
  T* y;
  Pack<uint8_t, kPack>* winners;  // The tap that gave each maximum, or null.

  __device__ void operator()(int64_t index) const {
    const Place at(index, rows.output, columns.output, packs);
    Real<T> result[kPack];
    Pack<uint8_t, kPack> winner;
    for (int i = 0; i < kPack; ++i) result[i] = kMax ? -FLT_MAX : 0, winner[i] = kNoWinner;
    for (int ky = 0; ky < rows.kernel; ++ky) {
      const int row = rows.Source(at.y, ky);
      if (!rows.Contains(row)) continue;
      for (int kx = 0; kx < columns.kernel; ++kx) {
        const int column = columns.Source(at.x, kx);
        if (!columns.Contains(column)) continue;
        const auto in = GetPack<kPack>(
            x, ((at.image * rows.input + row) * columns.input + column) * packs + at.pack);
        for (int i = 0; i < kPack; ++i) {
          if (!kMax) {
            result[i] += in[i];
          } else if (in[i] > result[i]) {
            result[i] = in[i];
            winner[i] = static_cast<uint8_t>(ky * columns.kernel + kx);
          }
        }
      }
    }
    if (!kMax) {
      const int divisor = AveragedTaps(rows, at.y) * AveragedTaps(columns, at.x);
      for (int i = 0; i < kPack; ++i) result[i] /= divisor;
    }
    PutPack(Sink<T>{y, false}, index, result);
    if (kMax && winners) winners[index] = winner;
  }
};

// The outputs [first, end) whose windows hold one input coordinate.
struct Readers {
  int first, end;

  __device__ Readers(const WindowAxis& axis, int source) {
    const unsigned padded = source + axis.pad, kernel = axis.kernel, stride = axis.stride;
    first = padded < kernel ? 0 : (padded - kernel) / stride + 1;
    end = std::min<int>(padded / stride + 1, axis.output);
  }
};

// Pooling's backward kernel. Each input gathers from the windows that hold it, so the kernel needs
// no atomics and is deterministic.
template <class T, int kPack, bool kMax>
struct Unpool {
  WindowAxis rows, columns;
  int packs;
  const T* dy;
  const Pack<uint8_t, kPack>* winners;
  Sink<T> dx;

  __device__ void operator()(int64_t index) const {
    const Place at(index, rows.input, columns.input, packs);
    const Readers down(rows, at.y), across(columns, at.x);
    Real<T> sum[kPack] = {};
    for (int y = down.first; y < down.end; ++y) {
      for (int x = across.first; x < across.end; ++x) {
        const int reader = ((at.image * rows.output + y) * columns.output + x) * packs + at.pack;
        const auto gradient = GetPack<kPack>(dy, reader);
        if constexpr (kMax) {
          const Pack<uint8_t, kPack> winner = winners[reader];
          const int tap = (at.y - rows.Source(y, 0)) * columns.kernel + at.x - columns.Source(x, 0);
          for (int i = 0; i < kPack; ++i) sum[i] += winner[i] == tap ? Real<T>(gradient[i]) : 0;
        } else {
          const Real<T> share = Real<T>(1) / (AveragedTaps(rows, y) * AveragedTaps(columns, x));
          for (int i = 0; i < kPack; ++i) sum[i] += share * gradient[i];
        }
      }
    }
    PutPack(dx, index, sum);
  }
};

// Global average pooling. One thread for each output pack would be too few, so a block's threads
// share each image's pixels.
template <class T, int kPack>
__global__ void AverageImages(const ColumnWalk walk, const T* x, T* y) {
  AwaitEarlierKernels();
  const int64_t image = int64_t{blockIdx.y} * walk.columns * kPack;
  double sums[kPack];
  walk.SumRows<4>(x + image * walk.rows, 0, 1, sums);
  walk.SumOverBlock(sums, [&](int column, int i, double sum) {
    y[image + column * kPack + i] = T(Real<T>(sum / walk.rows));
  });
}

template <class T, int kPack, bool kMax>
class PackedPooling final : public PoolingOp {
 public:
  PackedPooling(CudaDevice& device, const PoolingSpec& spec)
      : device_(device), spec_(spec), packs_(static_cast<int>(spec.channels / kPack)) {
    if (kMax && spec.backward) winners_ = Buffer(device, spec.output().count());
  }

  std::string name() const override { return "packed"; }

  void Forward(const void* x, void* y) override {
    const Window& w = spec_.window;
    if (!kMax && CoversImage(w.height) && CoversImage(w.width) && spec_.batch <= UINT16_MAX) {
      const ColumnWalk walk(w.inputs(), packs_);
      return LaunchBlocks(device_, dim3(walk.blocks_across(), spec_.batch), AverageImages<T, kPack>,
                          walk, static_cast<const T*>(x), static_cast<T*>(y));
    }
    LaunchElements(device_, spec_.output().count() / kPack,
                   Pool<T, kPack, kMax>{w.height, w.width, packs_, static_cast<const T*>(x),
                                        static_cast<T*>(y), winners()});
  }

  void Backward(const void* dy, Destination dx) override {
    LaunchElements(device_, spec_.input().count() / kPack,
                   Unpool<T, kPack, kMax>{spec_.window.height, spec_.window.width, packs_,
                                          static_cast<const T*>(dy), winners(), dx.as<T>()});
  }

 private:
  static bool CoversImage(const WindowAxis& axis) {
    return axis.kernel == axis.input && axis.pad == 0 && axis.output == 1;
  }
  Pack<uint8_t, kPack>* winners() const { return winners_.as<Pack<uint8_t, kPack>>(); }

  CudaDevice& device_;
  PoolingSpec spec_;
  int packs_;
  Buffer winners_;
};

}  // namespace

std::unique_ptr<PoolingOp> MakePooling(CudaDevice& device, const PoolingSpec& spec) {
  const Window& w = spec.window;
  const bool is_max = spec.method == PoolMethod::kMax;
  if (spec.format.layout != Layout::kChannelsLast || w.depth != WindowAxis{} ||
      w.height.dilation > 1 || w.width.dilation > 1 || (is_max && w.taps() > kNoWinner) ||
      std::max(spec.input().count(), spec.output().count()) > INT_MAX) {
    return nullptr;
  }
  return VisitPack(spec.format.dtype, spec.channels,
                   [&]<class T, int kPack>() -> std::unique_ptr<PoolingOp> {
                     if (is_max)
                       return std::make_unique<PackedPooling<T, kPack, true>>(device, spec);
                     return std::make_unique<PackedPooling<T, kPack, false>>(device, spec);
                   });
}

}  // namespace crema::cuda
