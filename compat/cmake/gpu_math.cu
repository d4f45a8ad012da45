// The functions of caffe/util/gpu_math.hpp. This is compiled into each target that has .cu files of
// its own, so that crema's libraries need no CUDA.
#include "caffe/util/gpu_math.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {
namespace {

template <typename Body>
__global__ void RunForEach(int n, Body body) {
  CUDA_KERNEL_LOOP(i, n) body(i);
}

template <typename Body>
void ForEach(int n, Body body) {
  if (n <= 0) return;
  RunForEach<<<CAFFE_GET_BLOCKS(n), CAFFE_CUDA_NUM_THREADS>>>(n, body);
  CUDA_POST_KERNEL_CHECK;
}

// The numbers are drawn on the host, so they follow the layer's seed.
template <typename Value, typename Draw>
void DrawOnHost(int n, Value* y, Draw draw) {
  vector<Value> values(n);
  draw(values.data());
  caffe_gpu_memcpy(n * sizeof(Value), values.data(), y);
}

cublasOperation_t OperationOf(CBLAS_TRANSPOSE transpose) {
  return transpose == CblasNoTrans ? CUBLAS_OP_N : CUBLAS_OP_T;
}

template <typename Dtype>
struct Cublas;
template <>
struct Cublas<float> {
  static constexpr auto kGemm = cublasSgemm;
  static constexpr auto kDot = cublasSdot;
  static constexpr auto kAsum = cublasSasum;
};
template <>
struct Cublas<double> {
  static constexpr auto kGemm = cublasDgemm;
  static constexpr auto kDot = cublasDdot;
  static constexpr auto kAsum = cublasDasum;
};

}  // namespace

// cuBLAS is column-major, so it is asked for cᵀ = bᵀ·aᵀ.
template <typename Dtype>
void caffe_gpu_gemm(CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n, int k,
                    Dtype alpha, const Dtype* a, const Dtype* b, Dtype beta, Dtype* c) {
  CUBLAS_CHECK(Cublas<Dtype>::kGemm(
      Caffe::cublas_handle(), OperationOf(trans_b), OperationOf(trans_a), n, m, k, &alpha, b,
      trans_b == CblasNoTrans ? n : k, a, trans_a == CblasNoTrans ? k : m, &beta, c, n));
}

template <typename Dtype>
void caffe_gpu_gemv(CBLAS_TRANSPOSE trans_a, int m, int n, Dtype alpha, const Dtype* a,
                    const Dtype* x, Dtype beta, Dtype* y) {
  if (trans_a != CblasNoTrans) std::swap(m, n);
  caffe_gpu_gemm(trans_a, CblasNoTrans, m, 1, n, alpha, a, x, beta, y);
}

template <typename Dtype>
void caffe_gpu_dot(int n, const Dtype* x, const Dtype* y, Dtype* result) {
  CUBLAS_CHECK(Cublas<Dtype>::kDot(Caffe::cublas_handle(), n, x, 1, y, 1, result));
}

template <typename Dtype>
void caffe_gpu_asum(int n, const Dtype* x, Dtype* result) {
  CUBLAS_CHECK(Cublas<Dtype>::kAsum(Caffe::cublas_handle(), n, x, 1, result));
}

void caffe_gpu_memcpy(size_t bytes, const void* from, void* to) {
  if (from != to) CUDA_CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

void caffe_gpu_memset(size_t bytes, int value, void* y) { CUDA_CHECK(cudaMemset(y, value, bytes)); }

void caffe_gpu_rng_uniform(int n, unsigned int* y) {
  DrawOnHost(n, y, [&](unsigned int* values) { std::generate_n(values, n, caffe_rng_rand); });
}

template <typename Dtype>
void caffe_gpu_rng_uniform(int n, Dtype least, Dtype most, Dtype* y) {
  DrawOnHost(n, y, [&](Dtype* values) { caffe_rng_uniform(n, least, most, values); });
}

template <typename Dtype>
void caffe_gpu_rng_gaussian(int n, Dtype mean, Dtype deviation, Dtype* y) {
  DrawOnHost(n, y, [&](Dtype* values) { caffe_rng_gaussian(n, mean, deviation, values); });
}

// Defines caffe_gpu_<name>, which sets y[i] = value. The remaining macro arguments are the
// function's parameters between n and y.
#define ELEMENTWISE(name, value, ...)                      \
  template <typename T>                                    \
  void caffe_gpu_##name(int n, __VA_ARGS__, T* y) {        \
    ForEach(n, [=] __device__(int i) { y[i] = (value); }); \
  }
ELEMENTWISE(set, a, T a)
ELEMENTWISE(add_scalar, y[i] + a, T a)
ELEMENTWISE(scal, a == 0 ? 0 : a * y[i], T a)
ELEMENTWISE(scale, a == 0 ? 0 : a * x[i], T a, const T* x)
ELEMENTWISE(axpy, y[i] + a * x[i], T a, const T* x)
ELEMENTWISE(axpby, (b == 0 ? 0 : b * y[i]) + a * x[i], T a, const T* x, T b)
ELEMENTWISE(powx, pow(x[i], a), const T* x, T a)
ELEMENTWISE(abs, fabs(x[i]), const T* x)
ELEMENTWISE(exp, exp(x[i]), const T* x)
ELEMENTWISE(fabs, fabs(x[i]), const T* x)
ELEMENTWISE(log, log(x[i]), const T* x)
ELEMENTWISE(sgnbit, signbit(x[i]) != 0, const T* x)
ELEMENTWISE(sign, (x[i] > 0) - (x[i] < 0), const T* x)
ELEMENTWISE(sqrt, sqrt(x[i]), const T* x)
ELEMENTWISE(add, a[i] + b[i], const T* a, const T* b)
ELEMENTWISE(sub, a[i] - b[i], const T* a, const T* b)
ELEMENTWISE(mul, a[i] * b[i], const T* a, const T* b)
ELEMENTWISE(div, a[i] / b[i], const T* a, const T* b)

#define INSTANTIATE(name)                                             \
  template decltype(caffe_gpu_##name<float>) caffe_gpu_##name<float>; \
  template decltype(caffe_gpu_##name<double>) caffe_gpu_##name<double>;
INSTANTIATE(abs)
INSTANTIATE(add)
INSTANTIATE(add_scalar)
INSTANTIATE(asum)
INSTANTIATE(axpby)
INSTANTIATE(axpy)
INSTANTIATE(div)
INSTANTIATE(dot)
INSTANTIATE(exp)
INSTANTIATE(fabs)
INSTANTIATE(gemm)
INSTANTIATE(gemv)
INSTANTIATE(log)
INSTANTIATE(mul)
INSTANTIATE(powx)
INSTANTIATE(rng_gaussian)
INSTANTIATE(rng_uniform)
INSTANTIATE(scal)
INSTANTIATE(scale)
INSTANTIATE(set)
INSTANTIATE(sgnbit)
INSTANTIATE(sign)
INSTANTIATE(sqrt)
INSTANTIATE(sub)
template void caffe_gpu_set(int, int, int*);

}  // namespace caffe
