// Copies between tensors whose axes are cut, reordered or repeated.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backend/device.h"

namespace crema {

// A strided view of some of a tensor's values. Its methods change the indexing, and move no data.
class View {
 public:
  static constexpr size_t kMaxAxes = Shape::kMaxAxes + 4;  // Room to split a few.

  struct Axis {
    int64_t size, stride;
  };

  // Views the whole tensor, in Caffe's order of axes whatever its layout.
  explicit View(const Tensor& tensor);

  // Keeps `size` entries of an axis, from `first`.
  View& Narrow(int axis, int64_t first, int64_t size);
  // Splits an axis in two, the first of which has `outer` entries.
  View& Split(int axis, int64_t outer);
  // Inserts a broadcast axis, whose stride is 0.
  View& Repeat(int axis, int64_t times);
  // Reverses the order along an axis.
  View& Flip(int axis);
  // Axis i becomes what was axis order[i].
  View& Permute(std::span<const int> order);

  std::span<const Axis> axes() const { return {axes_.data(), num_axes_}; }
  int64_t offset() const { return offset_; }
  DType dtype() const { return dtype_; }

 private:
  void Insert(int axis, Axis inserted);

  std::array<Axis, kMaxAxes> axes_;
  size_t num_axes_ = 0;
  int64_t offset_ = 0;
  DType dtype_;
};

// Copies one view to another of the same sizes. Along a broadcast axis of `to_view`, the copied
// values are summed. So the gradient of a copy is the copy with the views exchanged.
void Copy(Device& device, const void* from, const View& from_view, Destination to,
          const View& to_view);

// Copies a whole dense tensor to another of the same format.
void Copy(Device& device, const Tensor& from, Destination to);

}  // namespace crema
