#pragma once

#include "caffe/layers/neuron_layer.hpp"

namespace caffe {

// An activation with a .cu file: y = x·tanh(log(1 + exp(x))).
template <typename Dtype>
class MishLayer : public NeuronLayer<Dtype> {
 public:
  explicit MishLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}
  const char* type() const override { return "Mish"; }

 protected:
  using Blobs = vector<Blob<Dtype>*>;

  void Forward_cpu(const Blobs& bottom, const Blobs& top) override;
  void Forward_gpu(const Blobs& bottom, const Blobs& top) override;
  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override;
  void Backward_gpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override;
};

}  // namespace caffe
