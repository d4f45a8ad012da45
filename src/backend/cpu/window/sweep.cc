#include "backend/cpu/window/sweep.h"

#include <algorithm>
#include <numeric>

#include "core/shape.h"

namespace crema::cpu {
namespace {

// Returns a sweep of target i alone, with only the taps whose sources lie in [0, sources).
Sweep Clip(Sweep sweep, int i, int sources) {
  sweep.count = 1;
  sweep.target += i * sweep.target_step;
  sweep.source += i * sweep.source_step;
  const auto exists = [&](int t) {
    const int source = sweep.source + t * sweep.reach;
    return source >= 0 && source < sources;
  };
  for (; sweep.taps > 0 && !exists(0); --sweep.taps) {
    sweep.source += sweep.reach;
    sweep.tap += sweep.tap_step;
  }
  while (sweep.taps > 0 && !exists(sweep.taps - 1)) --sweep.taps;
  return sweep;
}

}  // namespace

std::vector<Sweep> Sweeps(const WindowAxis& axis, Direction direction) {
  if (direction == Direction::kForward) {
    return {{axis.output, 0, 1, -axis.pad, axis.stride, axis.dilation, axis.kernel, 0, 1}};
  }
  // Tap t reads input i when i + pad and t·dilation are equal modulo the stride. That remainder is
  // the phase.
  const int common = std::gcd(axis.stride, axis.dilation), tap_step = axis.stride / common;
  std::vector<Sweep> sweeps;
  for (int phase = 0; phase < axis.stride; ++phase) {
    int tap = 0;
    while (tap < axis.kernel && tap * axis.dilation % axis.stride != phase) ++tap;
    const int first = ((phase - axis.pad) % axis.stride + axis.stride) % axis.stride;
    sweeps.push_back({.count = static_cast<int>(DivideUp(axis.input - first, axis.stride)),
                      .target = first,
                      .target_step = axis.stride,
                      .source = (first + axis.pad - tap * axis.dilation) / axis.stride,
                      .source_step = 1,
                      .reach = -axis.dilation / common,
                      .taps = static_cast<int>(DivideUp(axis.kernel - tap, tap_step)),
                      .tap = tap,
                      .tap_step = tap_step});
  }
  return sweeps;
}

std::vector<Sweep> ClippedSweeps(const WindowAxis& axis, Direction direction) {
  std::vector<Sweep> clipped;
  for (const Sweep& sweep : Sweeps(axis, direction)) {
    for (int i = 0; i < sweep.count; ++i) {
      const Sweep next = Clip(sweep, i, SourceCount(axis, direction));
      if (i > 0 && next.tap == clipped.back().tap && next.taps == clipped.back().taps) {
        ++clipped.back().count;
      } else {
        clipped.push_back(next);
      }
    }
  }
  return clipped;
}

bool IsSparse(const Window& window) {
  double padded = 1;
  for (const WindowAxis& axis : {window.depth, window.height, window.width})
    padded *= static_cast<double>(axis.input + axis.span());
  return StrideProduct(window) > 1 << 16 ||
         padded > 4096.0 * static_cast<double>(window.inputs() + window.outputs());
}

}  // namespace crema::cpu
