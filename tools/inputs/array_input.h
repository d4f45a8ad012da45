#pragma once

#include <gflags/gflags_declare.h>

#include <map>
#include <string>

#include "io/formats/numpy_files.h"
#include "runtime/model.h"

DECLARE_string(input);

namespace crema::tools {

// The array that --input gives for each of the model's inputs. The name may be left out if there is
// only one.
std::map<std::string, NumpyArray> ArraysFromFlags(const Model& model);

}  // namespace crema::tools
