// NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

namespace crema {

inline constexpr size_t kMaxNumpyBytes = (size_t{1} << 32) - 1;

struct NumpyArray {
  // Parses a .npy file of booleans, integers or floats, in either byte order, and in C or Fortran
  // order.
  static NumpyArray Parse(std::string_view bytes);
  static NumpyArray Read(const std::string& path);

  Shape shape;
  std::vector<double> values;  // The last axis changes fastest.
};

// Writes an .npz file atomically. The tensors must be float32 or float64, in the kNchw layout and
// in host memory.
void WriteNpz(const std::string& path, const std::map<std::string, Tensor>& arrays);

}  // namespace crema
