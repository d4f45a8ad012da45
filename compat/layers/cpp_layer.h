// Subclasses of caffe::Layer, as layers of crema's nets.
#pragma once

#include "caffe/layer.hpp"
#include "graph/layer.h"

namespace caffe::detail {

// Under Caffe's API, MemoryData is the class that programs cast it to. Null for any other type.
std::unique_ptr<crema::Layer> MakeIfMemoryData(const crema::LayerConfig& config);

// The object that `layer` runs. Null for one of crema's own layers, and for one whose class was
// compiled with a fork's schema, since a program's caffe::Layer is not the base of that.
template <typename Dtype>
shared_ptr<Layer<Dtype>> StockLayerOf(const crema::Layer& layer);

}  // namespace caffe::detail
