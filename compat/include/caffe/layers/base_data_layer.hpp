#pragma once

#include <array>

#include "caffe/data_transformer.hpp"
#include "caffe/internal_thread.hpp"
#include "caffe/layer.hpp"
#include "caffe/util/blocking_queue.hpp"

namespace caffe {

// A layer with no bottoms. Its first top is the data, and its second, if it has one, the labels.
template <typename Dtype>
class BaseDataLayer : public Layer<Dtype> {
 public:
  explicit BaseDataLayer(const LayerParameter& param)
      : Layer<Dtype>(param), transform_param_(param.transform_param()) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    output_labels_ = top.size() != 1;
    data_transformer_.reset(new DataTransformer<Dtype>(transform_param_, this->phase_));
    data_transformer_->InitRand();
    DataLayerSetUp(bottom, top);
  }
  // A subclass shapes its tops here.
  virtual void DataLayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                              const vector<Blob<Dtype>*>& /*top*/) {}

  void Backward_cpu(const vector<Blob<Dtype>*>& /*top*/, const vector<bool>& /*propagate_down*/,
                    const vector<Blob<Dtype>*>& /*bottom*/) override {}

 protected:
  TransformationParameter transform_param_;
  shared_ptr<DataTransformer<Dtype>> data_transformer_;
  bool output_labels_ = false;
};

template <typename Dtype>
class Batch {
 public:
  Blob<Dtype> data_, label_;
};

namespace detail {
// Layers from before 2017 write prefetch_[i].data_, and later ones prefetch_[i]->data_.
template <typename Dtype>
struct BatchOrPointer : Batch<Dtype> {
  Batch<Dtype>* get() { return this; }
  Batch<Dtype>* operator->() { return this; }
  Batch<Dtype>& operator*() { return *this; }
};
}  // namespace detail

// A data layer whose load_batch runs ahead, on a thread of its own.
template <typename Dtype>
class BasePrefetchingDataLayer : public BaseDataLayer<Dtype>, public InternalThread {
 public:
  enum { PREFETCH_COUNT = 3 };

  explicit BasePrefetchingDataLayer(const LayerParameter& param) : BaseDataLayer<Dtype>(param) {
    for (Batch<Dtype>& batch : prefetch_) prefetch_free_.push(&batch);
  }

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    BaseDataLayer<Dtype>::LayerSetUp(bottom, top);
    StartInternalThread();
  }

  void Forward_cpu(const vector<Blob<Dtype>*>& /*bottom*/,
                   const vector<Blob<Dtype>*>& top) override {
    if (prefetch_current_) prefetch_free_.push(prefetch_current_);
    prefetch_current_ = nullptr;  // In case the wait throws.
    prefetch_current_ = prefetch_full_.pop();
    top[0]->CopyFrom(prefetch_current_->data_, /*copy_diff=*/false, /*reshape=*/true);
    if (this->output_labels_)
      top[1]->CopyFrom(prefetch_current_->label_, /*copy_diff=*/false, /*reshape=*/true);
  }

 protected:
  virtual void load_batch(Batch<Dtype>* batch) = 0;

  void InternalThreadEntry() override {
    while (!must_stop()) {
      Batch<Dtype>* batch = prefetch_free_.pop();
      load_batch(batch);
      prefetch_full_.push(batch);
    }
  }

  std::array<detail::BatchOrPointer<Dtype>, PREFETCH_COUNT> prefetch_;
  BlockingQueue<Batch<Dtype>*> prefetch_free_, prefetch_full_;
  Batch<Dtype>* prefetch_current_ = nullptr;
  Blob<Dtype> transformed_data_;  // For load_batch to point at one image of a batch.
};

}  // namespace caffe
