// im2col turns one image into a matrix, with a row for each channel and kernel tap, and a column
// for each position of the window. col2im assigns to each pixel the sum of the matrix's entries
// that im2col takes from that pixel.
#pragma once

#include "caffe/detail/fold.hpp"

namespace caffe {

// The overload without dilation is the one from before 2016.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CREMA_FOLD_2D(name, fold)                                                                \
  template <typename Dtype>                                                                      \
  void name(const Dtype* from, int channels, int height, int width, int kernel_h, int kernel_w,  \
            int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w,    \
            Dtype* to) {                                                                         \
    const int image[] = {channels, height, width}, kernel[] = {kernel_h, kernel_w},              \
              pad[] = {pad_h, pad_w}, stride[] = {stride_h, stride_w},                           \
              dilation[] = {dilation_h, dilation_w};                                             \
    detail::RunFold(detail::Fold::fold, {2, image, kernel, pad, stride, dilation, true}, from,   \
                    to);                                                                         \
  }                                                                                              \
  template <typename Dtype>                                                                      \
  void name(const Dtype* from, int channels, int height, int width, int kernel_h, int kernel_w,  \
            int pad_h, int pad_w, int stride_h, int stride_w, Dtype* to) {                       \
    name(from, channels, height, width, kernel_h, kernel_w, pad_h, pad_w, stride_h, stride_w, 1, \
         1, to);                                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
CREMA_FOLD_2D(im2col_cpu, kToColumns)
CREMA_FOLD_2D(col2im_cpu, kToImage)
CREMA_FOLD_2D(im2col_gpu, kToColumnsOnGpu)
CREMA_FOLD_2D(col2im_gpu, kToImageOnGpu)
#undef CREMA_FOLD_2D

template <typename Dtype>
void im2col_nd_cpu(const Dtype* from, int axes, const int* image, const int* /*columns*/,
                   const int* kernel, const int* pad, const int* stride, const int* dilation,
                   Dtype* to) {
  detail::RunFold(detail::Fold::kToColumns, {axes, image, kernel, pad, stride, dilation, true},
                  from, to);
}

template <typename Dtype>
void col2im_nd_cpu(const Dtype* from, int axes, const int* image, const int* /*columns*/,
                   const int* kernel, const int* pad, const int* stride, const int* dilation,
                   Dtype* to) {
  detail::RunFold(detail::Fold::kToImage, {axes, image, kernel, pad, stride, dilation, true}, from,
                  to);
}

template <typename Dtype>
void im2col_nd_gpu(const Dtype* from, int axes, int /*threads*/, const int* image,
                   const int* /*columns*/, const int* kernel, const int* pad, const int* stride,
                   const int* dilation, Dtype* to) {
  detail::RunFold(detail::Fold::kToColumnsOnGpu,
                  {axes, image, kernel, pad, stride, dilation, false}, from, to);
}

template <typename Dtype>
void col2im_nd_gpu(const Dtype* from, int axes, int /*threads*/, const int* image,
                   const int* /*columns*/, const int* kernel, const int* pad, const int* stride,
                   const int* dilation, Dtype* to) {
  detail::RunFold(detail::Fold::kToImageOnGpu, {axes, image, kernel, pad, stride, dilation, false},
                  from, to);
}

}  // namespace caffe
