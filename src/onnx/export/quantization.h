// Int8 as pairs of QuantizeLinear and DequantizeLinear, which a runtime may fuse with the operator
// between them. They round the same values, by the same scales, as crema's own int8.
#pragma once

#include "onnx/export/layer_writer.h"
#include "runtime/int8/calibration.h"

namespace crema::onnx {

// Marks the model's graph with the layers that the calibration puts in int8, and with the values
// that a plan would then store as bytes. Throws if it was made for other weights.
void MarkForInt8(Model& model, const Calibration& calibration);

// x, or x rounded to bytes and back if that value of the model is stored so.
Name AsStored(OperatorWriter& w, const Name& x, const Value& value);

// A bottom of a convolution or an inner product, as the layer multiplies it.
Name ProductInput(LayerWriter& w, int bottom = 0);
// The filter of such a layer, and its bias if it has one.
Names ProductWeights(LayerWriter& w);

}  // namespace crema::onnx
