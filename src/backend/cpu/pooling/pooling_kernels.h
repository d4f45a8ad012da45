// A winner is the tap that gave a maximum. Winners are laid out like the pooled images.
#pragma once

#include <cstdint>

#include "backend/cpu/window/stencil.h"
#include "core/tensor.h"

namespace crema::cpu {

using Winner = int16_t;

// Max-pools a forward run. `winners` may be null.
void PoolMaxima(const PixelRun& run, const float* x, float* y, Winner* winners);
// Computes max pooling's gradient over a backward run: each input sums the gradients of the outputs
// that it won. `winners` is read in whole vectors.
void UnpoolMaxima(const PixelRun& run, const float* dy, const Winner* winners, Sink<float> dx);
// Sums the sources of each target, over a run of either direction.
void PoolSums(const PixelRun& run, const float* source, Sink<float> target);

}  // namespace crema::cpu
