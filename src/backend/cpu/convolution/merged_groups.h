// Vectors run along a group's channels, so groups narrower than a vector waste most lanes. Several
// of them run as one wider group, whose filters are 0 outside their own channels.
#pragma once

#include <memory>

#include "backend/convolution.h"

namespace crema::cpu {

// The convolution that runs in place of `spec`: the same, with as few groups as fit in vectors.
ConvolutionSpec WithMergedGroups(const ConvolutionSpec& spec);

// `merged` is prepared for that.
std::unique_ptr<ConvolutionOp> MergeGroups(Device& device, const ConvolutionSpec& spec,
                                           std::unique_ptr<ConvolutionOp> merged);

}  // namespace crema::cpu
