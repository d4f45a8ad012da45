#pragma once

#include "caffe/detail/layer_base.hpp"

namespace caffe {
namespace detail {

// One of crema's own layers, run by itself on blobs that belong to the caller.
template <typename Dtype>
class LoneLayer {
 public:
  using Blobs = vector<Blob<Dtype>*>;
  using Weights = vector<shared_ptr<Blob<Dtype>>>;

  // `settings` is a LayerParameter of any schema. Any weights that `weights` lacks are made and
  // added.
  static std::shared_ptr<LoneLayer> Create(const google::protobuf::Message& settings,
                                           const string& type, const Blobs& bottom, size_t tops,
                                           Weights& weights);
  virtual ~LoneLayer() = default;

  virtual bool is_loss() const = 0;
  virtual void Reshape(const Blobs& bottom, const Blobs& top) = 0;
  virtual void Forward(const Blobs& bottom, const Blobs& top, const Weights& weights) = 0;
  virtual void Backward(const Blobs& top, const vector<bool>& propagate_down, const Blobs& bottom,
                        const Weights& weights, const vector<bool>& are_learned) = 0;
};

// The base of SoftmaxLayer and the other built-in layer classes, which users' layers often have as
// members. `Base` is the class that Caffe derives the layer from.
template <typename Dtype, typename Base>
class BuiltInLayer : public Base {
 public:
  BuiltInLayer(const LayerParameter& param, string type) : Base(param), type_(std::move(type)) {}

  const char* type() const override { return type_.c_str(); }
  // crema's layer checks the numbers of bottoms and tops itself.
  int ExactNumBottomBlobs() const override { return -1; }
  int ExactNumTopBlobs() const override { return -1; }

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    Base::LayerSetUp(bottom, top);
    lone_.reset();
    const bool is_loss = Lone(bottom, top).is_loss();
    for (int i = this->layer_param_.loss_weight_size(); is_loss && i < static_cast<int>(top.size());
         ++i)
      this->layer_param_.add_loss_weight(i == 0);
  }
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    Lone(bottom, top).Reshape(bottom, top);
    if (type_ != "Reshape") return;
    // Caffe's Reshape layer does all its work here, so its owner need not call Forward or Backward.
    top[0]->ShareData(*bottom[0]);
    top[0]->ShareDiff(*bottom[0]);
  }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    Lone(bottom, top).Forward(bottom, top, this->blobs_);
  }
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override {
    LoneLayer<Dtype>& lone = Lone(bottom, top);
    lone.Backward(top, propagate_down, bottom, this->blobs_, this->param_propagate_down_);
  }

 private:
  // Creates the LoneLayer on first use. The layers in Net::layers() are never set up, but a program
  // may still run one.
  LoneLayer<Dtype>& Lone(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
    if (!lone_) {
      lone_ = LoneLayer<Dtype>::Create(this->layer_param_, type_, bottom, top.size(), this->blobs_);
      this->param_propagate_down_.resize(this->blobs_.size(), true);
    }
    return *lone_;
  }

  string type_;
  std::shared_ptr<LoneLayer<Dtype>> lone_;
};

}  // namespace detail
}  // namespace caffe
