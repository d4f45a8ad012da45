// Weights and their gradients are (taps, channels) here, with rows `weight_stride` apart and
// readable in whole vectors.
#pragma once

#include <cstdint>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/window/stencil.h"

namespace crema::cpu {

// target = epilogue(Σ weight·source), over the run's taps.
void ApplyDepthwise(const PixelRun& run, const float* source, const float* weights,
                    int64_t weight_stride, const Epilogue& epilogue, float* target);

// dw += Σ x·dy, over the pixels of a forward run.
void AddDepthwiseGradient(const PixelRun& run, const float* x, const float* dy, float* dw,
                          int64_t weight_stride);

}  // namespace crema::cpu
