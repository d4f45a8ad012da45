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
  // Of booleans, integers or floats, in either order of bytes and of axes.
  static NumpyArray Parse(std::string_view bytes);
  static NumpyArray Read(const std::string& path);

  Shape shape;
  std::vector<double> values;  // The last axis changes fastest.
};

// Whole or not at all. The tensors are float32 or float64, planar and in host memory.
void WriteNpz(const std::string& path, const std::map<std::string, Tensor>& arrays);

}  // namespace crema
