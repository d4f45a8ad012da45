// Views of device memory. None of them owns it.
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

// Where a kernel writes: the first writer of a gradient assigns, and later ones add.
template <class T>
struct Sink {
  T* data;
  bool accumulate;

  CREMA_HOST_DEVICE void Put(int64_t index, Real<T> value) const {
    data[index] = T(accumulate ? data[index] + value : value);
  }
};

// A Sink whose type is known at run time. It is false when nobody needs the result.
struct Destination {
  void* data = nullptr;
  bool accumulate = false;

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

  CREMA_HOST_DEVICE int64_t count() const { return batch * channels * positions; }

  CREMA_HOST_DEVICE int64_t Offset(int64_t image, int64_t channel, int64_t position) const {
    return layout == Layout::kNchw ? (image * channels + channel) * positions + position
                                   : (image * positions + position) * channels + channel;
  }
  CREMA_HOST_DEVICE int64_t Offset(const Place& at) const {
    return Offset(at.image, at.channel, at.position);
  }

  // The offset of one channel's value number `index`, counted over all images.
  CREMA_HOST_DEVICE int64_t OffsetInChannel(int64_t channel, int64_t index) const {
    if (layout == Layout::kChannelsLast) return index * channels + channel;
    return Offset(index / positions, channel, index % positions);
  }

  // The inverse of Offset.
  CREMA_HOST_DEVICE Place Locate(int64_t offset) const {
    if (layout == Layout::kNchw) {
      return {offset / positions / channels, offset / positions % channels, offset % positions};
    }
    return {offset / channels / positions, offset % channels, offset / channels % positions};
  }
};

struct Tensor {
  void* data = nullptr;
  Shape shape;  // In Caffe's order, whatever the layout.
  DType dtype = DType::kFloat32;
  Layout layout = Layout::kNchw;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  int64_t count() const { return shape.count(); }
  size_t bytes() const { return count() * SizeOf(dtype); }

  // With fewer than two axes there is one channel.
  FeatureMaps maps() const {
    if (shape.num_axes() < 2) return {count(), 1, 1, layout};
    return {shape[0], shape[1], shape.count(2), layout};
  }

  // NOLINTNEXTLINE(google-explicit-constructor): writing to a tensor assigns.
  operator Destination() const { return {data, false}; }
};

}  // namespace crema
