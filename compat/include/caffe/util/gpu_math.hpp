// The functions of math_functions.hpp, for arrays in a GPU's memory, on CUDA's default stream.
// crema_use_caffe_fork compiles their source, gpu_math.cu, into a target that has a .cu file.
#pragma once

#include <cstddef>

#include "caffe/util/mkl_alternate.hpp"

namespace caffe {

template <typename Dtype>
void caffe_gpu_gemm(CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n, int k,
                    Dtype alpha, const Dtype* a, const Dtype* b, Dtype beta, Dtype* c);
template <typename Dtype>
void caffe_gpu_gemv(CBLAS_TRANSPOSE trans_a, int m, int n, Dtype alpha, const Dtype* a,
                    const Dtype* x, Dtype beta, Dtype* y);

// `result` is in the host's memory.
template <typename Dtype>
void caffe_gpu_dot(int n, const Dtype* x, const Dtype* y, Dtype* result);
template <typename Dtype>
void caffe_gpu_asum(int n, const Dtype* x, Dtype* result);

void caffe_gpu_memcpy(size_t bytes, const void* from, void* to);
void caffe_gpu_memset(size_t bytes, int value, void* y);
template <typename Dtype>
void caffe_gpu_set(int n, Dtype value, Dtype* y);
template <typename Dtype>
void caffe_gpu_add_scalar(int n, Dtype value, Dtype* y);
template <typename Dtype>
void caffe_gpu_scal(int n, Dtype factor, Dtype* x);
template <typename Dtype>
void caffe_gpu_scale(int n, Dtype factor, const Dtype* x, Dtype* y);
template <typename Dtype>
void caffe_gpu_axpy(int n, Dtype factor, const Dtype* x, Dtype* y);
template <typename Dtype>
void caffe_gpu_axpby(int n, Dtype alpha, const Dtype* x, Dtype beta, Dtype* y);
template <typename Dtype>
void caffe_gpu_powx(int n, const Dtype* x, Dtype power, Dtype* y);

#define CREMA_GPU_UNARY(name) \
  template <typename Dtype>   \
  void caffe_gpu_##name(int n, const Dtype* x, Dtype* y)
#define CREMA_GPU_BINARY(name) \
  template <typename Dtype>    \
  void caffe_gpu_##name(int n, const Dtype* a, const Dtype* b, Dtype* y)
CREMA_GPU_UNARY(abs);
CREMA_GPU_UNARY(exp);
CREMA_GPU_UNARY(fabs);
CREMA_GPU_UNARY(log);
CREMA_GPU_UNARY(sgnbit);
CREMA_GPU_UNARY(sign);
CREMA_GPU_UNARY(sqrt);
CREMA_GPU_BINARY(add);
CREMA_GPU_BINARY(sub);
CREMA_GPU_BINARY(mul);
CREMA_GPU_BINARY(div);

void caffe_gpu_rng_uniform(int n, unsigned int* y);
template <typename Dtype>
void caffe_gpu_rng_uniform(int n, Dtype least, Dtype most, Dtype* y);
template <typename Dtype>
void caffe_gpu_rng_gaussian(int n, Dtype mean, Dtype deviation, Dtype* y);

}  // namespace caffe
