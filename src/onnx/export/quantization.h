// Int8 as pairs of QuantizeLinear and DequantizeLinear, which a runtime may fuse with the operator
// between them. They round the same values, by the same scales, as crema's own int8.
#pragma once

#include "onnx/export/layer_writer.h"
#include "runtime/int8/calibration.h"

namespace crema::onnx {

// Marks the model's graph with the layers that the calibration puts in int8, and with the values
// that a plan would then store as bytes. Throws if it was made for other weights.
void MarkForInt8(Model& model, const Calibration& calibration);

// Returns x quantized to bytes and back if the model stores `value` as bytes, and otherwise x.
Name AsStored(OperatorWriter& w, const Name& x, const Value& value);

// Returns a bottom of a convolution or an inner product, quantized if the layer runs in int8.
Name ProductInput(LayerWriter& w, int bottom = 0);
// Returns the filter of such a layer, and then its bias if it has one. In int8 there is always a
// bias, which includes the correction for the filter's rounding.
Names ProductWeights(LayerWriter& w);

}  // namespace crema::onnx
