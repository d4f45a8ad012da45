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

// Returns sweeps that cover each target of the axis once. Some sources may lie in the padding.
// Backward, there is one sweep for each phase of the stride, so that no tap is spent on the gaps
// between outputs. A phase's taps do not depend on the size of the image, and a phase may have no
// targets or no taps.
std::vector<Sweep> Sweeps(const WindowAxis& axis, Direction direction);

// As Sweeps, but cut at the image's borders into non-empty sweeps that never read the padding.
std::vector<Sweep> ClippedSweeps(const WindowAxis& axis, Direction direction);

inline double StrideProduct(const Window& window) {
  return 1.0 * window.depth.stride * window.height.stride * window.width.stride;
}

// Whether the window is nearly all gaps. The tuned kernels decline such a window, because listing
// each phase of its stride and materializing its padding would cost far too much.
bool IsSparse(const Window& window);

inline int SourceCount(const WindowAxis& axis, Direction direction) {
  return direction == Direction::kForward ? axis.input : axis.output;
}
inline int TargetCount(const WindowAxis& axis, Direction direction) {
  return direction == Direction::kForward ? axis.output : axis.input;
}

}  // namespace crema::cpu
