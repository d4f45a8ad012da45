#pragma once

#include "backend/device.h"

namespace crema {

// y = x·Wᵀ and its gradients, for x (rows, inputs) and W (outputs, inputs).
struct Dense {
  int64_t rows, inputs, outputs;
  DType dtype;
  bool transposed = false;  // Whether W is stored as (inputs, outputs).

  void Forward(Device& device, const void* x, const void* w, Destination y,
               const CachedCopy& copy = {}) const {
    device.Multiply({.rows = rows,
                     .columns = outputs,
                     .depth = inputs,
                     .a = {x, inputs},
                     .b = {w, stride(), !transposed},
                     .c = y,
                     .c_stride = outputs,
                     .dtype = dtype,
                     .b_copy = copy});
  }

  // dx = dy·W. This function and the next do nothing if their destination is null.
  void BackwardData(Device& device, const void* dy, const void* w, Destination dx,
                    const CachedCopy& copy = {}) const {
    if (!dx) return;
    device.Multiply({.rows = rows,
                     .columns = inputs,
                     .depth = outputs,
                     .a = {dy, outputs},
                     .b = {w, stride(), transposed},
                     .c = dx,
                     .c_stride = inputs,
                     .dtype = dtype,
                     .b_copy = copy});
  }

  // dW = dyᵀ·x, in the Real type.
  void BackwardWeights(Device& device, const void* x, const void* dy, Destination dw) const {
    if (!dw) return;
    MatrixView left{dy, outputs}, right{x, inputs};
    if (transposed) std::swap(left, right);
    left.transposed = true;
    device.Multiply(
        {left.stride, right.stride, rows, left, right, dw, stride(), dtype, RealOf(dtype)});
  }

  int64_t stride() const { return transposed ? outputs : inputs; }
  FeatureMaps output() const { return {rows, outputs, 1, Layout::kChannelsLast}; }
  int64_t multiply_adds() const { return rows * inputs * outputs; }
};

}  // namespace crema
