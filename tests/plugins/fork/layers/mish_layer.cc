#include "caffe/layers/mish_layer.hpp"

namespace caffe {

template <typename Dtype>
void MishLayer<Dtype>::Forward_cpu(const Blobs& bottom, const Blobs& top) {
  const Dtype* x = bottom[0]->cpu_data();
  Dtype* y = top[0]->mutable_cpu_data();
  for (int i = 0; i < top[0]->count(); ++i) y[i] = x[i] * std::tanh(std::log1p(std::exp(x[i])));
}

template <typename Dtype>
void MishLayer<Dtype>::Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                                    const Blobs& bottom) {
  if (!propagate_down[0]) return;
  const Dtype* x = bottom[0]->cpu_data();
  Dtype* dx = bottom[0]->mutable_cpu_diff();
  for (int i = 0; i < top[0]->count(); ++i) {
    const Dtype gate = std::tanh(std::log1p(std::exp(x[i])));
    dx[i] = gate + x[i] * (1 - gate * gate) / (1 + std::exp(-x[i]));
  }
  caffe_mul(top[0]->count(), dx, top[0]->cpu_diff(), dx);
}

#ifdef CPU_ONLY
STUB_GPU(MishLayer);
#endif

INSTANTIATE_CLASS(MishLayer);
REGISTER_LAYER_CLASS(Mish);

}  // namespace caffe
