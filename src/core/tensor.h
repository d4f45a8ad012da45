// Non-owning views of device memory.
#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "core/host_device.h"
#include "core/shape.h"

namespace crema {

enum class Layout {
  kNchw,          // Caffe's order: N, C, then the other axes.
  kChannelsLast,  // N, the other axes, then C. It exists only inside a plan.
};

// How the values of a tensor lie in memory.
struct Format {
  DType dtype = DType::kFloat32;
  Layout layout = Layout::kNchw;
  bool operator==(const Format&) const = default;
};

// A kernel's output, which it either overwrites or accumulates into. The first writer of a gradient
// assigns, and later ones add.
template <class T>
struct Sink {
  T* data;
  bool accumulate;

  CREMA_HOST_DEVICE void Put(int64_t index, Real<T> value) const {
    data[index] = T(accumulate ? data[index] + value : value);
  }
};

// A Sink whose element type is known only at run time. It is false if the result is not needed.
struct Destination {
  void* data = nullptr;
  bool accumulate = false;
  int64_t pixel_stride = 0;  // As in FeatureMaps.

  explicit operator bool() const { return data != nullptr; }
  template <class T>
  Sink<T> as() const {
    return {static_cast<T*>(data), accumulate};
  }
};

// A tensor seen as `batch` images of `channels` maps, each with its other axes flattened.
struct FeatureMaps {
  struct Place {
    int64_t image, channel, position;
  };

  int64_t batch, channels, positions;
  Layout layout;
  // Channels-last maps may be a strided view of some channels of a wider buffer. This is then the
  // number of values from one pixel to the next, and otherwise 0.
  int64_t pixel_stride = 0;

  CREMA_HOST_DEVICE int64_t pixels() const { return batch * positions; }
  CREMA_HOST_DEVICE int64_t count() const { return pixels() * channels; }
  CREMA_HOST_DEVICE int64_t stride() const { return pixel_stride > 0 ? pixel_stride : channels; }
  // The length that an array needs to be indexed by these offsets, including any stride's gaps.
  CREMA_HOST_DEVICE int64_t extent() const { return pixels() * stride(); }
  // With one channel or one position, the two layouts coincide.
  bool is_channels_last() const {
    return layout == Layout::kChannelsLast || channels == 1 || positions == 1;
  }
  FeatureMaps WithStride(int64_t stride) const {
    return {batch, channels, positions, layout, stride};
  }

  CREMA_HOST_DEVICE int64_t Offset(int64_t image, int64_t channel, int64_t position) const {
    return layout == Layout::kNchw ? (image * channels + channel) * positions + position
                                   : (image * positions + position) * stride() + channel;
  }
  // The offset of value number `index`, counted in memory order and skipping any stride's gaps.
  CREMA_HOST_DEVICE int64_t Offset(int64_t index) const {
    return pixel_stride > 0 ? index / channels * pixel_stride + index % channels : index;
  }
  CREMA_HOST_DEVICE int64_t Offset(const Place& at) const {
    return Offset(at.image, at.channel, at.position);
  }

  // The offset of one channel's value number `index`, counted over all images.
  CREMA_HOST_DEVICE int64_t OffsetInChannel(int64_t channel, int64_t index) const {
    if (layout == Layout::kChannelsLast) return index * stride() + channel;
    return Offset(index / positions, channel, index % positions);
  }

  // The coordinates of value number `index`, counted in memory order.
  CREMA_HOST_DEVICE Place Locate(int64_t index) const {
    if (layout == Layout::kNchw) {
      return {index / positions / channels, index / positions % channels, index % positions};
    }
    return {index / channels / positions, index % channels, index / channels % positions};
  }
};

struct Tensor {
  void* data = nullptr;
  Shape shape;  // In Caffe's order, whatever the layout.
  DType dtype = DType::kFloat32;
  Layout layout = Layout::kNchw;
  int64_t pixel_stride = 0;  // As in FeatureMaps.

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  int64_t count() const { return shape.count(); }
  size_t bytes() const { return count() * SizeOf(dtype); }

  // With fewer than two axes there is one channel.
  FeatureMaps maps() const {
    if (shape.num_axes() < 2) return {count(), 1, 1, layout};
    return {shape[0], shape[1], shape.count(2), layout, pixel_stride};
  }

  // NOLINTNEXTLINE(google-explicit-constructor): writing to a tensor assigns.
  operator Destination() const { return {data, false, pixel_stride}; }
};

}  // namespace crema
