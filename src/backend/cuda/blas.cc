#include "backend/cuda/blas.h"

namespace crema::cuda {
namespace {

constexpr size_t kWorkspaceBytes = 32 << 20;  // What cuBLAS recommends from Hopper on.

void Check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    Fail("cuBLAS cannot ", action, ": ", cublasGetStatusString(status));
}

cudaDataType TypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return CUDA_R_64F;
    case DType::kBFloat16:
      return CUDA_R_16BF;
    case DType::kFloat16:
      return CUDA_R_16F;
    case DType::kUInt8:
      Fail("int8 runs only on the CPU");
    case DType::kFloat32:
      break;
  }
  return CUDA_R_32F;
}

// A 16-bit net still multiplies some float32 values, as an LSTM does, and those products use the
// tensor cores too. Float16 lacks float32's range, so an fp16 net uses TF32, whose mantissa is as
// wide as float16's.
cublasComputeType_t ArithmeticFor(DType operands, Precision precision) {
  if (operands == DType::kFloat64) return CUBLAS_COMPUTE_64F;
  if (operands != DType::kFloat32 || precision == Precision::kFloat32) return CUBLAS_COMPUTE_32F;
  return precision == Precision::kBFloat16 ? CUBLAS_COMPUTE_32F_FAST_16BF
                                           : CUBLAS_COMPUTE_32F_FAST_TF32;
}

}  // namespace

Blas::Blas(CudaDevice& device, cudaStream_t stream)
    : device_(device), workspace_(device, kWorkspaceBytes) {
  cublasHandle_t handle = nullptr;
  Check(cublasCreate_v2(&handle), "start");
  handle_.reset(handle);
  Check(cublasSetStream_v2(handle, stream), "use a stream");
  Check(cublasSetWorkspace_v2(handle, workspace_.data(), workspace_.bytes()), "use a workspace");
  Check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "sum in float32");
}

// cuBLAS is column-major, so it sees each matrix transposed, and is asked for cᵀ = bᵀ·aᵀ.
void Blas::Multiply(const MatrixProduct& p) {
  device_.MakeCurrent();
  const auto operation = [](const MatrixView& m) {
    return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  VisitReal(p.dtype, [&]<class T>() {
    const T alpha = 1, beta = p.c.accumulate ? 1 : 0;
    Check(cublasGemmStridedBatchedEx_64(
              handle_.get(), operation(p.b), operation(p.a), p.columns, p.rows, p.depth, &alpha,
              p.b.data, TypeOf(p.dtype), p.b.stride, p.b.batch_stride, p.a.data, TypeOf(p.dtype),
              p.a.stride, p.a.batch_stride, &beta, p.c.data, TypeOf(p.c_dtype), p.c_stride,
              p.c_batch_stride, p.batch, ArithmeticFor(p.dtype, device_.options().precision),
              CUBLAS_GEMM_DEFAULT),
          "multiply matrices");
  });
}

}  // namespace crema::cuda
