#include "caffe/util/math_functions.hpp"
#include "compat/mode.h"

namespace caffe::detail {

// crema's matrix product can only assign or accumulate, so alpha and beta are applied separately.
template <typename Dtype>
void Gemm(bool transposes_a, bool transposes_b, int m, int n, int k, Dtype alpha, const Dtype* a,
          const Dtype* b, Dtype beta, Dtype* c) {
  const int count = m * n;
  if (count == 0 || k == 0) return caffe_scal(count, beta, c);
  const auto multiply = [&](crema::Destination to) {
    CpuForWork()->Multiply({m,
                            n,
                            k,
                            {a, transposes_a ? m : k, transposes_a},
                            {b, transposes_b ? k : n, transposes_b},
                            to,
                            n,
                            kTypeOf<Dtype>});
  };
  if (alpha == 1 || beta == 0) {
    if (beta != 0 && beta != 1) caffe_scal(count, beta, c);
    multiply({c, /*accumulate=*/beta != 0});
    if (alpha != 1) caffe_scal(count, alpha, c);
  } else {
    vector<Dtype> product(count);
    multiply({product.data()});
    caffe_cpu_axpby(count, alpha, product.data(), beta, c);
  }
}

// The vectors are taken as rows: yᵀ = xᵀ·aᵀ.
template <typename Dtype>
void Gemv(bool transposes_a, int m, int n, Dtype alpha, const Dtype* a, const Dtype* x, Dtype beta,
          Dtype* y) {
  Gemm(false, !transposes_a, 1, transposes_a ? n : m, transposes_a ? m : n, alpha, x, a, beta, y);
}

template void Gemm(bool, bool, int, int, int, float, const float*, const float*, float, float*);
template void Gemm(bool, bool, int, int, int, double, const double*, const double*, double,
                   double*);
template void Gemv(bool, int, int, float, const float*, const float*, float, float*);
template void Gemv(bool, int, int, double, const double*, const double*, double, double*);

}  // namespace caffe::detail
