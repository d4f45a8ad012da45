#pragma once

#include <array>
#include <span>
#include <utility>
#include "graph/operation.h"

#include "graph/layer.h"

namespace crema {

// How a smaller array is broadcast over a bottom. It spans the axes [first, last), and repeats
// along the others.
struct Broadcast {
  // The array is the second bottom if there is one. Otherwise it is a weight that spans `num_axes`
  // axes from `axis`, where -1 means all the rest.
  static Broadcast Of(std::span<const Shape> bottoms, int axis, int num_axes) {
    const Shape& x = bottoms[0];
    const bool learned = bottoms.size() == 1;
    const int axes = learned ? num_axes : bottoms[1].num_axes();
    if (axes == 0) return {0, 0};
    const int first = x.Axis(axis);
    RequireField(axes >= -1 && axes <= x.num_axes() - first, learned ? "num_axes" : "axis",
                 "leaves no room for ", axes, " axes from axis ", first, " of ", x);
    const int last = axes == -1 ? x.num_axes() : first + axes;
    Require(learned || x.Slice(first, last) == bottoms[1], "the second bottom has shape ",
            bottoms.back(), ", but the first has ", x.Slice(first, last), " from axis ", first);
    return {first, last};
  }

  // The same for a frame's bottoms.
  static Broadcast Of(const Frame& f, int axis, int num_axes) {
    const std::array shapes = {f.bottoms.front().shape, f.bottoms.back().shape};
    return Of(std::span(shapes).first(f.bottoms.size()), axis, num_axes);
  }

  bool spans_channels() const { return first == 1 && last == 2; }
  bool spans_images_and_channels() const { return first == 0 && last == 2; }
  // Channels-last works only if the array has a value per channel, or per image and channel.
  Layouts layouts() const { return first < 2 && last == 2 ? Layouts::kAny : Layouts::kNchw; }

  int first, last;
};

}  // namespace crema
