#pragma once

#include <gflags/gflags_declare.h>

#include <map>
#include <string>

#include "io/formats/numpy_files.h"
#include "runtime/model.h"

DECLARE_string(input);

namespace crema::tools {

// Reads the array that --input gives for each of the model's inputs. The flag may omit the input's
// name if the model has only one.
std::map<std::string, NumpyArray> ArraysFromFlags(const Model& model);

}  // namespace crema::tools
