// BVLC Caffe 1.0 pads both ends of an axis alike, and its pooling always rounds the output's size
// up. These functions give a layer enough symmetric padding, and then crop the surplus outputs.
#pragma once

#include "runtime/simplify/draft.h"

namespace crema::simplify {

// Handles every kind of convolution, and Deconvolution.
Blobs LowerConvolution(Draft& draft, const DraftLayer& layer);
Blobs LowerPooling(Draft& draft, const DraftLayer& layer);

}  // namespace crema::simplify
