#pragma once

namespace caffe {

// Returns the value of `*sum` before the addition.
template <typename Dtype>
inline __device__ Dtype caffe_gpu_atomic_add(const Dtype value, Dtype* sum) {
  return atomicAdd(sum, value);
}

}  // namespace caffe
