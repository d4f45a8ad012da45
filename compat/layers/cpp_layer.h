// Runs C++ subclasses of caffe::Layer as layers of crema's nets.
#pragma once

#include "caffe/layer.hpp"
#include "graph/layer.h"

namespace caffe::detail {

// Makes a MemoryData layer from caffe::MemoryDataLayer, because programs cast the layer to that
// class. Returns null for any other type.
std::unique_ptr<crema::Layer> MakeIfMemoryData(const crema::LayerConfig& config);

// Returns the caffe::Layer that `layer` runs. The result is null for one of crema's own layers, and
// for a class compiled with a fork's schema, which does not derive from the program's caffe::Layer.
template <typename Dtype>
shared_ptr<Layer<Dtype>> StockLayerOf(const crema::Layer& layer);

}  // namespace caffe::detail
