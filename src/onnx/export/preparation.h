#pragma once

#include "onnx/export.h"
#include "onnx/export/operator_writer.h"

namespace crema::onnx {

// From decoded images, which are bytes (batch, rows, columns, channels), to an input of that shape.
// Unless it `resizes`, the images must have the preparation's size already.
Name PrepareImages(OperatorWriter& w, const Name& images, const ImagePreparation& preparation,
                   const Shape& input, bool resizes);

}  // namespace crema::onnx
