// im2col and col2im, on the CPU or a GPU, over up to three spatial axes. See util/im2col.hpp.
#pragma once

namespace caffe {
namespace detail {

// The sizes for an im2col. Each array has an entry for each spatial axis, and `image` has the
// number of channels before those. Unless `are_on_host`, the arrays are on the same device as the
// image.
struct Unfolding {
  int axes;
  const int *image, *kernel, *pad, *stride, *dilation;
  bool are_on_host;
};
enum class Fold { kToColumns, kToImage, kToColumnsOnGpu, kToImageOnGpu };

template <typename Dtype>
void RunFold(Fold fold, const Unfolding& sizes, const Dtype* from, Dtype* to);

}  // namespace detail
}  // namespace caffe
