// Arithmetic on arrays of n values, in host memory. A result may overwrite an operand. Matrices are
// dense and row-major.
#pragma once

#include "caffe/common.hpp"
#include "caffe/util/gpu_math.hpp"
#include "caffe/util/mkl_alternate.hpp"

namespace caffe {
namespace detail {

// In GPU mode, either pointer may point into a GPU's memory.
void CopyBytes(void* to, const void* from, size_t bytes);

template <typename Dtype>
void Gemm(bool transposes_a, bool transposes_b, int m, int n, int k, Dtype alpha, const Dtype* a,
          const Dtype* b, Dtype beta, Dtype* c);
template <typename Dtype>
void Gemv(bool transposes_a, int m, int n, Dtype alpha, const Dtype* a, const Dtype* x, Dtype beta,
          Dtype* y);

}  // namespace detail

// c (m × n) = alpha·a (m × k)·b (k × n) + beta·c, where a and b may be stored transposed.
template <typename Dtype>
void caffe_cpu_gemm(CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n, int k,
                    Dtype alpha, const Dtype* a, const Dtype* b, Dtype beta, Dtype* c) {
  detail::Gemm(trans_a != CblasNoTrans, trans_b != CblasNoTrans, m, n, k, alpha, a, b, beta, c);
}

// y = alpha·a·x + beta·y, or the same with the transpose of a, which is stored as m × n.
template <typename Dtype>
void caffe_cpu_gemv(CBLAS_TRANSPOSE trans_a, int m, int n, Dtype alpha, const Dtype* a,
                    const Dtype* x, Dtype beta, Dtype* y) {
  detail::Gemv(trans_a != CblasNoTrans, m, n, alpha, a, x, beta, y);
}

template <typename Dtype>
void caffe_copy(int n, const Dtype* x, Dtype* y) {
  if (x != y) detail::CopyBytes(y, x, n * sizeof(Dtype));
}

template <typename Dtype>
void caffe_set(int n, Dtype value, Dtype* y) {
  std::fill_n(y, n, value);
}

inline void caffe_memset(size_t bytes, int value, void* y) { std::memset(y, value, bytes); }

template <typename Dtype>
int8_t caffe_sign(Dtype x) {
  return x > 0 ? 1 : x < 0 ? -1 : 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): their arguments are names and statements.
#define DEFINE_CAFFE_CPU_UNARY_FUNC(name, statement) CREMA_UNARY(caffe_cpu_##name, statement)
#define CREMA_UNARY(name, statement)           \
  template <typename Dtype>                    \
  void name(int n, const Dtype* x, Dtype* y) { \
    for (int i = 0; i < n; ++i) {              \
      statement;                               \
    }                                          \
  }
#define CREMA_BINARY(name, op)                                 \
  template <typename Dtype>                                    \
  void name(int n, const Dtype* a, const Dtype* b, Dtype* y) { \
    for (int i = 0; i < n; ++i) y[i] = a[i] op b[i];           \
  }
// NOLINTEND(bugprone-macro-parentheses)

CREMA_UNARY(caffe_abs, y[i] = std::abs(x[i]))
CREMA_UNARY(caffe_exp, y[i] = std::exp(x[i]))
CREMA_UNARY(caffe_log, y[i] = std::log(x[i]))
CREMA_UNARY(caffe_sqr, y[i] = x[i] * x[i])
CREMA_UNARY(caffe_sqrt, y[i] = std::sqrt(x[i]))
CREMA_UNARY(caffe_cpu_fabs, y[i] = std::abs(x[i]))
CREMA_UNARY(caffe_cpu_sign, y[i] = caffe_sign(x[i]))
CREMA_UNARY(caffe_cpu_sgnbit, y[i] = std::signbit(x[i]))
CREMA_BINARY(caffe_add, +)
CREMA_BINARY(caffe_sub, -)
CREMA_BINARY(caffe_mul, *)
CREMA_BINARY(caffe_div, /)
#undef CREMA_BINARY

template <typename Dtype>
void caffe_powx(int n, const Dtype* x, Dtype power, Dtype* y) {
  for (int i = 0; i < n; ++i) y[i] = std::pow(x[i], power);
}

template <typename Dtype>
void caffe_add_scalar(int n, Dtype value, Dtype* y) {
  for (int i = 0; i < n; ++i) y[i] += value;
}

// As in BLAS, a factor of 0 gives zeros, whatever the values were.
template <typename Dtype>
void caffe_cpu_scale(int n, Dtype factor, const Dtype* x, Dtype* y) {
  for (int i = 0; i < n; ++i) y[i] = factor == 0 ? 0 : factor * x[i];
}

template <typename Dtype>
void caffe_scal(int n, Dtype factor, Dtype* x) {
  caffe_cpu_scale(n, factor, x, x);
}

template <typename Dtype>
void caffe_axpy(int n, Dtype factor, const Dtype* x, Dtype* y) {
  for (int i = 0; i < n; ++i) y[i] += factor * x[i];
}

// y = alpha·x + beta·y
template <typename Dtype>
void caffe_cpu_axpby(int n, Dtype alpha, const Dtype* x, Dtype beta, Dtype* y) {
  caffe_scal(n, beta, y);
  caffe_axpy(n, alpha, x, y);
}

template <typename Dtype>
Dtype caffe_cpu_strided_dot(int n, const Dtype* x, int x_stride, const Dtype* y, int y_stride) {
  double sum = 0;
  for (int64_t i = 0; i < n; ++i) sum += static_cast<double>(x[i * x_stride]) * y[i * y_stride];
  return static_cast<Dtype>(sum);
}

template <typename Dtype>
Dtype caffe_cpu_dot(int n, const Dtype* x, const Dtype* y) {
  return caffe_cpu_strided_dot(n, x, 1, y, 1);
}

template <typename Dtype>
Dtype caffe_cpu_asum(int n, const Dtype* x) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += std::abs(static_cast<double>(x[i]));
  return static_cast<Dtype>(sum);
}

template <typename Dtype>
Dtype caffe_nextafter(Dtype x) {
  return std::nextafter(x, std::numeric_limits<Dtype>::max());
}

// These draw from Caffe::rng_stream. The uniform range includes both bounds.
template <typename Dtype>
void caffe_rng_uniform(int n, Dtype least, Dtype most, Dtype* y);
template <typename Dtype>
void caffe_rng_gaussian(int n, Dtype mean, Dtype deviation, Dtype* y);
template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, int* y);
template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, unsigned int* y) {
  caffe_rng_bernoulli(n, probability, reinterpret_cast<int*>(y));
}

}  // namespace caffe
