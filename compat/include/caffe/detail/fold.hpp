// im2col and col2im, on either side and over any axes. See util/im2col.hpp.
#pragma once

namespace caffe {
namespace detail {

// Each array has an entry for each of up to three spatial axes, and the first has the channels
// before those. They are on the side that the values are, unless `are_on_host`.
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
