#pragma once

#include "onnx/import/model_file.h"

namespace crema::onnx_import {

// What to call a node's layers: if possible, the name of the module that it came from.
std::string LayerNameFor(const Operator& op);

}  // namespace crema::onnx_import
