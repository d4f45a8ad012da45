// A sliding window seen as a gather, in either direction: each target sums over some sources.
#pragma once

#include <cstdint>
#include <vector>

#include "core/window.h"

namespace crema::cpu {

// Forward, the targets are a window's outputs. Backward they are its inputs, and the sources are
// the outputs that read them.
enum class Direction { kForward, kBackward };

// Evenly spaced targets on one axis that all use the same taps. For i < count and t < taps:
//   target + i·target_step   reads   source + i·source_step + t·reach   through   tap + t·tap_step
struct Sweep {
  int count, target, target_step;
  int source, source_step, reach;
  int taps, tap, tap_step;
};

// Sweeps that cover each target of the axis once. Some sources may lie in the padding. Backward
// there is one for each phase of the stride, so that no tap is spent on the gaps between outputs;
// a phase's taps do not depend on the size of the image, and it may have no targets or no taps.
std::vector<Sweep> Sweeps(const WindowAxis& axis, Direction direction);

// The same, cut at the borders into non-empty sweeps that read only sources that exist.
std::vector<Sweep> ClippedSweeps(const WindowAxis& axis, Direction direction);

inline double StrideProduct(const Window& window) {
  return 1.0 * window.depth.stride * window.height.stride * window.width.stride;
}

// The tuned kernels list each phase of a stride and copy out the padding, which is absurd for a
// window that is nearly all gaps.
bool IsSparse(const Window& window);

inline int SourceCount(const WindowAxis& axis, Direction direction) {
  return direction == Direction::kForward ? axis.input : axis.output;
}
inline int TargetCount(const WindowAxis& axis, Direction direction) {
  return direction == Direction::kForward ? axis.output : axis.input;
}

}  // namespace crema::cpu
