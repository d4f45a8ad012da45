// The CPU's versions of channel_kernel.h's kernels, for dense tensors whose neighbours in memory
// are in different channels. They sweep memory in order, a line at a time. A line is one pixel or,
// when there are too few channels to fill the vectors, several pixels that are treated as one.
#pragma once

#include <algorithm>

#include "ops/channel_kernel.h"

namespace crema {

// Cuts each group's values into parts of whole lines. The last line of a group may be short.
struct ChannelLines {
  static constexpr int64_t kFewChannels = 64, kPixelsInWideLine = 16;
  static constexpr int64_t kLinesInPart = 64;

  explicit ChannelLines(const Channels& all)
      : channels(all.maps.channels),
        pixels(channels <= kFewChannels ? kPixelsInWideLine : 1),
        length(pixels * channels),
        group_size(all.repeats() * channels),
        parts(DivideUp(group_size, part_size())) {}

  int64_t part_size() const { return kLinesInPart * length; }

  // Calls visit(offset in the tensor, index in the line) for each value of a part. Parts are
  // numbered consecutively across the groups.
  template <class Visit>
  void ForEachValue(int64_t part, const Visit& visit) const {
    const int64_t group = part / parts, begin = group * group_size + part % parts * part_size();
    const int64_t end = std::min(begin + part_size(), (group + 1) * group_size);
    for (int64_t line = begin; line < end; line += length)
      ForOwn(SoloTeam{}, 0, std::min(length, end - line), [&](int64_t i) { visit(line + i, i); });
  }

  int64_t channels, pixels, length;  // The channels, pixels and values in a line.
  int64_t group_size, parts;         // The values and parts in a group.
};

template <class Function, class T>
struct InterleavedChannelMap {
  ChannelLines lines;
  ChannelMap<Function, T> map;

  void operator()(int64_t part, SoloTeam) const {
    const Real<T>* values = map.values + part / lines.parts * lines.channels;
    Real<T> repeated[ChannelLines::kFewChannels * ChannelLines::kPixelsInWideLine];
    if (lines.pixels > 1) {
      for (int64_t pixel = 0; pixel < lines.pixels; ++pixel)
        std::copy_n(values, lines.channels, repeated + pixel * lines.channels);
      values = repeated;
    }
    lines.ForEachValue(part, [&](int64_t at, int64_t i) { map.Put(at, values[i]); });
  }
};

// Computes partial sums, whose shape is (groups, parts, pixels in a line, channels).
template <class Function, class T>
struct InterleavedChannelSums {
  ChannelLines lines;
  Function function;
  const T *a, *b;
  T* sums;

  void operator()(int64_t part, SoloTeam) const {
    T* own = sums + part * lines.length;
    std::fill_n(own, lines.length, 0);
    lines.ForEachValue(part, [&](int64_t at, int64_t i) { own[i] += function(a[at], b[at]); });
  }
};

}  // namespace crema
