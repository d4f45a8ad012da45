// The GPU's tuned operations. Each returns null or false to leave a case to the reference one.
#pragma once

#include <memory>

#include "backend/convolution.h"
#include "backend/cuda/cuda_device.h"
#include "backend/normalization.h"
#include "backend/pooling.h"

namespace crema::cuda {

std::unique_ptr<ConvolutionOp> MakeConvolution(CudaDevice& device, const ConvolutionSpec& spec);
std::unique_ptr<NormalizationOp> MakeNormalization(CudaDevice& device,
                                                   const NormalizationSpec& spec);
std::unique_ptr<NormalizationOp> MakeCudnnNormalization(CudaDevice& device,
                                                        const NormalizationSpec& spec);
std::unique_ptr<PoolingOp> MakePooling(CudaDevice& device, const PoolingSpec& spec);
bool Transpose(CudaDevice& device, const Tensor& from, Format format, Destination to);

// Adds each column's sum to `sums`, which are of the Real type. This gives a bias's gradient.
void AddColumnSums(CudaDevice& device, DType dtype, int64_t rows, int64_t columns,
                   const void* matrix, void* sums);

std::unique_ptr<Feed> MakeFeed(CudaDevice& device, int slots, size_t bytes);
std::unique_ptr<Recording> RecordGraph(CudaDevice& device, const std::function<void()>& queue);

}  // namespace crema::cuda
