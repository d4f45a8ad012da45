// Pooling over regions, which are rows of (image, left, top, right, bottom) in the image's pixels.
// In Backward, one thread accumulates each plane of the gradient, so the sums are deterministic.
#pragma once

#include <cmath>

#include "backend/kernel.h"
#include "layers/classification/labels.h"

namespace crema {

template <class T>
struct RegionBins {
  struct Span {
    int64_t begin, end;
  };
  struct Bin {
    int64_t plane;  // Where the image's channel begins.
    Span rows, columns;
    CREMA_HOST_DEVICE int64_t area() const {
      return (rows.end - rows.begin) * (columns.end - columns.begin);
    }
  };

  int64_t images, channels, height, width;
  int64_t regions, bins_down, bins_across;
  float scale;
  bool is_position_sensitive;  // R-FCN's rule, in which each bin has a channel of its own.
  RunHandle run;
  const T* boxes;

  CREMA_HOST_DEVICE int64_t bins() const { return bins_down * bins_across; }
  // The number of top values for one region.
  CREMA_HOST_DEVICE int64_t outputs() const {
    return is_position_sensitive ? channels : channels * bins();
  }

  // Returns the bin of top value number `index`. It is empty if the region's image is out of range.
  CREMA_HOST_DEVICE Bin Locate(int64_t index) const {
    const T* box = boxes + 5 * (index / outputs());
    const int64_t image = LabelRule{}.Read(boxes, box - boxes, images, run);
    if (image == LabelRule::kSkipped) return {};
    const int64_t channel = index % outputs() / (is_position_sensitive ? 1 : bins());
    return {(image * channels + channel) * height * width,
            Cut(box[2], box[4], index / bins_across % bins_down, bins_down, height),
            Cut(box[1], box[3], index % bins_across, bins_across, width)};
  }

  CREMA_HOST_DEVICE Span Cut(T low, T high, int64_t bin, int64_t count, int64_t limit) const {
    const auto inside = [&](T at) {
      return at > 0 ? at < T(limit) ? static_cast<int64_t>(at) : limit : 0;
    };
    if (is_position_sensitive) {
      const T start = std::round(low) * T(scale),
              length = (std::round(high) + 1) * T(scale) - start;
      const T size = (length > T(0.1) ? length : T(0.1)) / T(count);
      return {inside(std::floor(T(bin) * size + start)),
              inside(std::ceil(T(bin + 1) * size + start))};
    }
    const T start = std::round(low * T(scale)), length = std::round(high * T(scale)) - start + 1;
    const T size = (length > 1 ? length : 1) / T(count);
    return {inside(start + std::floor(T(bin) * size)),
            inside(start + std::ceil(T(bin + 1) * size))};
  }

  template <class Visit>
  CREMA_HOST_DEVICE void ForEachPixel(const Bin& bin, Visit visit) const {
    for (int64_t y = bin.rows.begin; y < bin.rows.end; ++y) {
      for (int64_t x = bin.columns.begin; x < bin.columns.end; ++x)
        visit(bin.plane + y * width + x);
    }
  }

  // Returns the index of a bin's first maximum, or -1 if the bin is empty.
  CREMA_HOST_DEVICE int64_t Largest(const Bin& bin, const T* x) const {
    int64_t best = -1;
    ForEachPixel(bin, [&](int64_t at) { best = best < 0 || x[at] > x[best] ? at : best; });
    return best;
  }
};

// The maximum of each bin or, if it is position-sensitive, the mean. An empty bin gives 0.
template <class T>
struct PoolRegions {
  RegionBins<T> bins;
  const T* x;
  T* y;

  CREMA_HOST_DEVICE void operator()(int64_t index) const {
    const auto bin = bins.Locate(index);
    if (bins.is_position_sensitive) {
      T sum = 0;
      bins.ForEachPixel(bin, [&](int64_t at) { sum += x[at]; });
      y[index] = bin.area() > 0 ? sum / T(bin.area()) : 0;
    } else {
      const int64_t best = bins.Largest(bin, x);
      y[index] = best < 0 ? 0 : x[best];
    }
  }
};
CREMA_REAL_KERNEL(PoolRegions);

template <class T>
struct PoolRegionsBackward {
  RegionBins<T> bins;
  const T *x, *dy;
  T* dx;

  CREMA_HOST_DEVICE void operator()(int64_t channel) const {
    const int64_t own = bins.outputs() / bins.channels;
    for (int64_t k = 0; k < bins.regions * own; ++k) {
      const int64_t index = k / own * bins.outputs() + channel * own + k % own;
      const auto bin = bins.Locate(index);
      if (bins.is_position_sensitive) {
        bins.ForEachPixel(bin, [&](int64_t at) { dx[at] += dy[index] / T(bin.area()); });
      } else if (const int64_t best = bins.Largest(bin, x); best >= 0) {
        dx[best] += dy[index];
      }
    }
  }
};
CREMA_REAL_KERNEL(PoolRegionsBackward);

}  // namespace crema
