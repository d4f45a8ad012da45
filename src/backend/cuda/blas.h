#pragma once

#include <cublas_v2.h>

#include "backend/cuda/cuda_device.h"

namespace crema::cuda {

// Matrix products by cuBLAS, on one stream.
class Blas {
 public:
  Blas(CudaDevice& device, cudaStream_t stream);
  void Multiply(const MatrixProduct& product);

 private:
  CudaDevice& device_;
  Buffer workspace_;  // If cuBLAS had none, it would allocate memory inside a CUDA graph.
  Owned<cublasHandle_t, cublasDestroy_v2> handle_;
};

}  // namespace crema::cuda
