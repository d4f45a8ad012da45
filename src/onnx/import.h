#pragma once

#include <string>

#include "runtime/simplify/simplify.h"

namespace crema::onnx_import {

// Reads an ONNX model as layers. Throws if the file is damaged or past a limit, and else names
// every operator that has no form as layers.
simplify::Draft Import(const std::string& path, const simplify::Ends& ends);

}  // namespace crema::onnx_import
