#pragma once

#include "onnx/import/model_file.h"

namespace crema::onnx_import {

// Returns a name for a node's layers: if possible, that of the module that the node came from. The
// name is empty if the node suggests no usable one.
std::string LayerNameFor(const Operator& op);

}  // namespace crema::onnx_import
