#pragma once

#include "caffe/detail/layer_base.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {

// The base of users' layers, and of those in Net::layers(). See detail/layer_base.hpp for the
// functions that a layer overrides.
template <typename Dtype>
class Layer : public detail::LayerBase<Dtype> {
 public:
  explicit Layer(const LayerParameter& param) : layer_param_(param), phase_(param.phase()) {
    for (const BlobProto& stored : param.blobs()) {
      this->blobs_.emplace_back(new Blob<Dtype>());
      this->blobs_.back()->FromProto(stored);
    }
  }

  const LayerParameter& layer_param() const { return layer_param_; }
  const google::protobuf::Message& crema_settings() const final { return layer_param_; }

  void ToProto(LayerParameter* proto, bool write_diff = false) const {
    *proto = layer_param_;
    proto->clear_blobs();
    for (const auto& blob : this->blobs_) blob->ToProto(proto->add_blobs(), write_diff);
  }
  virtual void ToProto(LayerParameter* proto, bool write_diff = false) {
    static_cast<const Layer*>(this)->ToProto(proto, write_diff);
  }

 protected:
  void SetLossWeights(const vector<Blob<Dtype>*>& top) override {
    const int count = layer_param_.loss_weight_size();
    CREMA_REQUIRE(count == 0 || count == static_cast<int>(top.size()))
        << "loss_weight must be given once for each top of " << this->type();
    for (int i = 0; i < count; ++i) {
      const Dtype weight = layer_param_.loss_weight(i);
      this->set_loss(i, weight);
      if (weight != 0) caffe_set(top[i]->count(), weight, top[i]->mutable_cpu_diff());
    }
  }

  LayerParameter layer_param_;
  Phase phase_;
};

}  // namespace caffe

// Layers expect this header to include the registry. It comes last because it needs the class
// above.
#include "caffe/layer_factory.hpp"
