#pragma once

#include "onnx/export.h"
#include "onnx/export/operator_writer.h"

namespace crema::onnx {

// Writes the operators that turn decoded images, which are bytes (batch, rows, columns, channels),
// into a net's input of shape `input`. If `resizes` is false, the images must already have the
// preparation's size.
Name PrepareImages(OperatorWriter& w, const Name& images, const ImagePreparation& preparation,
                   const Shape& input, bool resizes);

}  // namespace crema::onnx
