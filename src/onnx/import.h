#pragma once

#include <string>

#include "runtime/simplify/simplify.h"

namespace crema::onnx_import {

// Converts an ONNX model to layers. Throws if the file is damaged or past a limit, or if some
// operators cannot be expressed as layers, in which case the error names all of them.
simplify::Draft Import(const std::string& path, const simplify::Ends& ends);

}  // namespace crema::onnx_import
