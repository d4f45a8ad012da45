#pragma once

#include <string>

#include "runtime/model.h"

namespace crema::onnx {

// Throws, naming it, if a layer's type has no ONNX form. It reads no data and no weights.
void RequireExporters(const NetDefinition& definition);

// Writes the model whole or not at all, and returns whether the size of its images is left free.
// It tries other shapes on the model to find that out, unless the shapes are to be fixed as they
// are.
bool Export(Model& model, const std::string& path, bool has_fixed_shapes);

}  // namespace crema::onnx
