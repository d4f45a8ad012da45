#pragma once

#include "caffe/blob.hpp"

namespace caffe {
namespace detail {

// The part of Layer that does not depend on the protobuf schema. A plugin has its fork's own
// LayerParameter class, so crema can call the plugin's layers only through this base.
template <typename Dtype>
class LayerBase {
 public:
  LayerBase() = default;
  LayerBase(const LayerBase&) = delete;
  LayerBase& operator=(const LayerBase&) = delete;
  virtual ~LayerBase() = default;

  // Checks the numbers of blobs, calls LayerSetUp and Reshape, and writes the loss weights to the
  // tops' diffs.
  void SetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
    CheckBlobCounts(bottom, top);
    LayerSetUp(bottom, top);
    Reshape(bottom, top);
    SetLossWeights(top);
  }
  virtual void LayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                          const vector<Blob<Dtype>*>& /*top*/) {}
  virtual void Reshape(const vector<Blob<Dtype>*>& /*bottom*/,
                       const vector<Blob<Dtype>*>& /*top*/) {}

  // Reshapes, runs in the thread's mode, and returns the weighted loss.
  Dtype Forward(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  void Backward(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                const vector<Blob<Dtype>*>& bottom);

  vector<shared_ptr<Blob<Dtype>>>& blobs() { return blobs_; }
  virtual const char* type() const { return ""; }

  Dtype loss(int top) const { return top < static_cast<int>(loss_.size()) ? loss_[top] : 0; }
  void set_loss(int top, Dtype weight) {
    loss_.resize(std::max<size_t>(loss_.size(), top + 1));
    loss_[top] = weight;
  }
  bool param_propagate_down(int blob) const {
    return blob < static_cast<int>(param_propagate_down_.size()) && param_propagate_down_[blob];
  }
  void set_param_propagate_down(int blob, bool is_learned) {
    param_propagate_down_.resize(std::max<size_t>(param_propagate_down_.size(), blob + 1), true);
    param_propagate_down_[blob] = is_learned;
  }

  // A negative count sets no bound.
  virtual int ExactNumBottomBlobs() const { return -1; }
  virtual int MinBottomBlobs() const { return -1; }
  virtual int MaxBottomBlobs() const { return -1; }
  virtual int ExactNumTopBlobs() const { return -1; }
  virtual int MinTopBlobs() const { return -1; }
  virtual int MaxTopBlobs() const { return -1; }
  virtual bool EqualNumBottomTopBlobs() const { return false; }
  // Whether the net adds nameless tops until there are enough.
  virtual bool AutoTopBlobs() const { return false; }
  virtual bool AllowForceBackward(int /*bottom*/) const { return true; }
  // These two are for layers from before 2017. Each rank has its own layers, whatever
  // ShareInParallel returns.
  virtual bool ShareInParallel() const { return false; }
  bool IsShared() const { return false; }

  // Not part of Caffe's API, and not for programs. Returns layer_param(), whichever schema it has.
  virtual const google::protobuf::Message& crema_settings() const = 0;

 protected:
  virtual void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  virtual void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                            const vector<Blob<Dtype>*>& bottom);
  virtual void Forward_gpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
    Forward_cpu(bottom, top);
  }
  virtual void Backward_gpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                            const vector<Blob<Dtype>*>& bottom) {
    Backward_cpu(top, propagate_down, bottom);
  }

  virtual void CheckBlobCounts(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top);
  virtual void SetLossWeights(const vector<Blob<Dtype>*>& top) = 0;

  vector<shared_ptr<Blob<Dtype>>> blobs_;
  vector<bool> param_propagate_down_;
  vector<Dtype> loss_;
};

}  // namespace detail
}  // namespace caffe
