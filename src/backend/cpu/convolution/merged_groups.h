// Vectors run along a group's channels, so groups narrower than a vector waste most lanes. Several
// of them run as one wider group, whose filters are 0 outside their own channels.
#pragma once

#include <memory>

#include "backend/convolution.h"

namespace crema::cpu {

// Returns the convolution that runs instead of `spec`, with as many groups merged as fit a vector.
ConvolutionSpec WithMergedGroups(const ConvolutionSpec& spec);

// Wraps `merged`, which was prepared for WithMergedGroups(spec), so that it takes `spec`'s filters.
std::unique_ptr<ConvolutionOp> MergeGroups(Device& device, const ConvolutionSpec& spec,
                                           std::unique_ptr<ConvolutionOp> merged);

}  // namespace crema::cpu
