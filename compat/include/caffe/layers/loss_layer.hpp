#pragma once

#include "caffe/layer.hpp"

namespace caffe {

// The least probability that a loss takes the logarithm of.
const float kLOG_THRESHOLD = 1e-20;

// A layer that compares predictions with labels. Its top is one number, which counts as a loss.
template <typename Dtype>
class LossLayer : public Layer<Dtype> {
 public:
  explicit LossLayer(const LayerParameter& param) : Layer<Dtype>(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                  const vector<Blob<Dtype>*>& /*top*/) override {
    if (this->layer_param_.loss_weight_size() == 0) this->layer_param_.add_loss_weight(1);
  }
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    CREMA_REQUIRE(bottom[0]->shape(0) == bottom[1]->shape(0))
        << "its first two bottoms have batches of " << bottom[0]->shape(0) << " and "
        << bottom[1]->shape(0);
    top[0]->Reshape(vector<int>());
  }

  int ExactNumBottomBlobs() const override { return 2; }
  int ExactNumTopBlobs() const override { return 1; }
  bool AutoTopBlobs() const override { return true; }
  bool AllowForceBackward(int bottom) const override { return bottom != 1; }
};

}  // namespace caffe
