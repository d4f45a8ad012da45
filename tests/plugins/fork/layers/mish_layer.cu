#include "caffe/layers/mish_layer.hpp"
#include "caffe/util/gpu_util.cuh"

namespace caffe {

template <typename Dtype>
__global__ void Mish(int count, const Dtype* x, bool gives_slopes, Dtype* y) {
  CUDA_KERNEL_LOOP(i, count) {
    const Dtype gate = tanh(log1p(exp(x[i])));
    y[i] = gives_slopes ? gate + x[i] * (1 - gate * gate) / (1 + exp(-x[i])) : x[i] * gate;
  }
}

template <typename Dtype>
void MishLayer<Dtype>::Forward_gpu(const Blobs& bottom, const Blobs& top) {
  const int count = top[0]->count();
  Mish<<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(count, bottom[0]->gpu_data(), false,
                                                            top[0]->mutable_gpu_data());
  CUDA_POST_KERNEL_CHECK;
}

template <typename Dtype>
void MishLayer<Dtype>::Backward_gpu(const Blobs& top, const vector<bool>& propagate_down,
                                    const Blobs& bottom) {
  if (!propagate_down[0]) return;
  const int count = top[0]->count();
  Dtype* dx = bottom[0]->mutable_gpu_diff();
  Mish<<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(count, bottom[0]->gpu_data(), true, dx);
  CUDA_POST_KERNEL_CHECK;
  caffe_gpu_mul(count, dx, top[0]->gpu_diff(), dx);
}

INSTANTIATE_LAYER_GPU_FUNCS(MishLayer);

}  // namespace caffe
