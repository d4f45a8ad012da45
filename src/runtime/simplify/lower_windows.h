// BVLC Caffe 1.0 pads both ends of an axis alike, and its pooling always rounds up. These give a
// layer a window that is large enough in those terms, and cut away the outputs that are too many.
#pragma once

#include "runtime/simplify/draft.h"

namespace crema::simplify {

// For every kind of convolution, and Deconvolution.
Blobs LowerConvolution(Draft& draft, const DraftLayer& layer);
Blobs LowerPooling(Draft& draft, const DraftLayer& layer);

}  // namespace crema::simplify
