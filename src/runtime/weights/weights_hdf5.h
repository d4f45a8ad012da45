// Weights in HDF5, as Caffe lays them out: /data/LAYER/INDEX, and perhaps /diff beside it.
#pragma once

#include <string>

#include "runtime/weights/weights_file.h"

namespace crema {

// Returns which of the model's weights it has loaded.
std::vector<bool> LoadHdf5Weights(const std::string& path, const Model& model,
                                  const AfterLayer& after);
void SaveHdf5Weights(const Model& model, const std::string& path, bool with_diffs);

// Throws if two layers with weights have one name, which the format cannot hold.
void RequireHdf5Names(const Model& model);

}  // namespace crema
