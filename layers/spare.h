#pragma once

#include "backend/device.h"

namespace crema {

// A tensor that a layer keeps to itself.
class Spare : public Tensor {
 public:
  // Takes the shape and the format of `like`. Its values are unspecified.
  void Resize(Device& device, const Tensor& like) {
    static_cast<Tensor&>(*this) = like;
    data = memory_.Reserve(device, bytes());
  }

 private:
  Buffer memory_;
};

}  // namespace crema
