#pragma once

#include "graph/layer.h"

namespace crema {

// The base of layers whose role is to Join, Cut or Alias their bottoms. A plan makes their blobs
// views of one another where it can, and the layers copy only the remaining parts.
class ViewLayer : public SimpleLayer {
 public:
  Traits traits(std::span<const Shape> bottoms) const override;
  void Forward(const Frame& frame) const override;
  void Backward(const Frame& frame) const override;

 private:
  virtual Role role() const = 0;
  // False if the layer reshapes its bottom, which is valid only in Caffe's axis order.
  virtual bool keeps_axes() const { return true; }
};

}  // namespace crema
