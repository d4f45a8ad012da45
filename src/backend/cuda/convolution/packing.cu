#include "backend/cuda/convolution/packing.h"
#include "backend/cuda/kernels/launch.cuh"

namespace crema::cuda {
namespace {

// Where each weight of Caffe's (filters, channels, rows, columns) goes in the packed filter. Rows
// include the depth. Sizes fit an int, since cuDNN takes no more.
struct FilterMap {
  int channels, rows, columns;
  int block_rows, block_columns;
  int packed_rows, packed_columns, packed_channels;

  __device__ int fan_in() const { return channels * rows * columns; }

  __device__ int Packed(unsigned index) const {
    const int x = index % columns, y = index / columns % rows;
    const int channel = index / columns / rows % channels, filter = index / fan_in();
    const int tap = (filter * packed_rows + y / block_rows) * packed_columns + x / block_columns;
    const int in_block = y % block_rows * block_columns + x % block_columns;
    return tap * packed_channels + in_block * channels + channel;
  }
};

template <class T>
struct PackFilter {
  FilterMap map;
  const Real<T>*weights, *scale;
  T* packed;

  __device__ void operator()(int64_t index) const {
    const Real<T> factor = scale ? scale[static_cast<int>(index) / map.fan_in()] : 1;
    packed[map.Packed(index)] = T(factor * weights[index]);
  }
};

template <class T>
struct UnpackGradient {
  FilterMap map;
  const T* packed;
  Real<T>* dw;

  __device__ void operator()(int64_t index) const { dw[index] += packed[map.Packed(index)]; }
};

// Writes one pack of the unfolded input. Each row of a block of pixels is `run` contiguous values
// in the source.
template <class T>
struct UnfoldInput {
  static constexpr int kPack = kPackSize<T>;
  WindowAxis rows, columns;  // Of the original window.
  int channels, block_rows, run;
  unsigned height, width, packs;  // Of the unfolded input.
  const T* x;
  T* unfolded;

  __device__ void operator()(int64_t pack_index) const {
    const auto index = static_cast<unsigned>(pack_index), position = index / packs;
    const int top = rows.Source(position / width % height, 0);
    const int left = columns.Source(position % width, 0) * channels,
              length = columns.input * channels;
    const T* image = x + int64_t{position / width / height} * rows.input * length;
    int y = index % packs * kPack / run, along = index % packs * kPack % run;
    Pack<T, kPack> pack;
    CREMA_UNROLL for (int i = 0; i < kPack; ++i) {
      const bool inside =
          y < block_rows && rows.Contains(top + y) && unsigned(left + along) < unsigned(length);
      pack[i] = inside ? image[(top + y) * length + left + along] : T(0);
      if (++along == run) along = 0, ++y;
    }
    reinterpret_cast<Pack<T, kPack>*>(unfolded)[index] = pack;
  }
};

FilterMap MapOf(const Unfolding& u) {
  const Window &from = u.original.window, &to = u.unfolded.window;
  return {.channels = u.original.in_channels / u.original.groups,
          .rows = from.depth.kernel * from.height.kernel,
          .columns = from.width.kernel,
          .block_rows = u.block_rows,
          .block_columns = u.block_columns,
          .packed_rows = to.depth.kernel * to.height.kernel,
          .packed_columns = to.width.kernel,
          .packed_channels = u.unfolded.in_channels / u.unfolded.groups};
}

}  // namespace

const void* UnfoldedInput(CudaDevice& device, const Unfolding& u, const void* x, void* memory) {
  if (!u.unfolds()) return x;
  const Window &from = u.original.window, &to = u.unfolded.window;
  VisitType(u.original.format.dtype, [&]<class T>() {
    LaunchElements(
        device, u.unfolded.input().count() / kPackSize<T>,
        UnfoldInput<T>{from.height, from.width, u.original.in_channels, u.block_rows,
                       u.block_columns * u.original.in_channels, unsigned(to.height.input),
                       unsigned(to.width.input), unsigned(u.unfolded.in_channels / kPackSize<T>),
                       static_cast<const T*>(x), static_cast<T*>(memory)});
  });
  return memory;
}

const void* PackedFilter(CudaDevice& device, const Unfolding& u, const Filter& filter,
                         const void* scale) {
  const DType dtype = u.original.format.dtype;
  const size_t bytes = u.unfolded.out_channels * u.unfolded.fan_in() * SizeOf(dtype);
  const auto fill = [&](void* packed) {
    if (u.unfolds()) device.Zero(packed, bytes);
    VisitType(dtype, [&]<class T>() {
      LaunchElements(device, u.original.out_channels * u.original.fan_in(),
                     PackFilter<T>{MapOf(u), static_cast<const Real<T>*>(filter.weights),
                                   static_cast<const Real<T>*>(scale), static_cast<T*>(packed)});
    });
  };
  return filter.cache.Get(device, u.unfolds() ? "unfolded" : "channels-last", bytes, filter.version,
                          fill);
}

void AddPackedGradient(CudaDevice& device, const Unfolding& u, const void* packed, void* dw) {
  VisitType(u.original.format.dtype, [&]<class T>() {
    LaunchElements(
        device, u.original.out_channels * u.original.fan_in(),
        UnpackGradient<T>{MapOf(u), static_cast<const T*>(packed), static_cast<Real<T>*>(dw)});
  });
}

}  // namespace crema::cuda
