#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace crema::onnx_import {

// Reads the `bytes` bytes of a tensor that is stored in a separate file. `entries` has its
// location, offset and length. Throws unless all the bytes lie in a regular file inside the model's
// folder.
std::string ReadExternalData(const std::string& model_path,
                             const std::map<std::string, std::string>& entries, int64_t bytes);

}  // namespace crema::onnx_import
