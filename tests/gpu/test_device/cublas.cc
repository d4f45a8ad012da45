#include <cublas_v2.h>

#include <bit>
#include <cmath>

#include "tests/gpu/test_device/rules.h"
#include "tests/gpu/test_device/values.h"

namespace {

// A float32 operand as the tensor cores take it: with 10 bits of mantissa, or with 7.
double Rounded(double value, cublasComputeType_t arithmetic) {
  if (arithmetic == CUBLAS_COMPUTE_32F || arithmetic == CUBLAS_COMPUTE_64F) return value;
  const uint32_t unit = arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32 ? 1 << 13 : 1 << 16;
  if (std::isnan(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + unit / 2) &
                              -unit);
}

}  // namespace

struct TestBlas {
  cudaStream_t stream = nullptr;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new TestBlas;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// Column-major, by the definition.
cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int64_t m,
    int64_t n, int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    int64_t a_stride, const void* b, cudaDataType b_type, int64_t ldb, int64_t b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, int64_t c_stride, int64_t batch,
    cublasComputeType_t arithmetic, cublasGemmAlgo_t /*algorithm*/) {
  const bool a_turned = a_operation == CUBLAS_OP_T, b_turned = b_operation == CUBLAS_OP_T;
  if (lda < (a_turned ? k : m) || ldb < (b_turned ? n : k) || ldc < m || a_type != b_type ||
      (arithmetic == CUBLAS_COMPUTE_64F) != (a_type == CUDA_R_64F)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  test_device::RequireAligned(SizeOf(static_cast<crema::DType>(a_type)), {a, b});
  test_device::RequireAligned(SizeOf(static_cast<crema::DType>(c_type)), {c});
  const auto typed = [](const void* data, cudaDataType type) {
    return test_device::Values{data, static_cast<crema::DType>(type)};
  };
  const cudaDataType scalar = a_type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F;
  const double gain = typed(alpha, scalar)[0], kept = typed(beta, scalar)[0];
  const test_device::Values left = typed(a, a_type), right = typed(b, b_type),
                            out = typed(c, c_type);
  test_device::Enqueue(handle->stream, [=] {
    for (int64_t entry = 0; entry < batch * m * n; ++entry) {
      const int64_t matrix = entry / n / m, i = entry / n % m, j = entry % n;
      double sum = 0;
      for (int64_t l = 0; l < k; ++l) {
        sum +=
            Rounded(left[matrix * a_stride + (a_turned ? i * lda + l : l * lda + i)], arithmetic) *
            Rounded(right[matrix * b_stride + (b_turned ? l * ldb + j : j * ldb + l)], arithmetic);
      }
      const int64_t at = matrix * c_stride + j * ldc + i;
      out.Set(at, gain * sum + (kept == 0 ? 0 : kept * out[at]));
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
