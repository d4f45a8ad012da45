#pragma once

#include <functional>

#include "caffe/layer.hpp"

namespace caffe {

template <typename Dtype>
class MemoryDataLayer : public Layer<Dtype> {
 public:
  using Layer<Dtype>::Layer;

  // The net reads the arrays at each pass, a batch at a time, so they must live as long as that.
  void Reset(Dtype* data, Dtype* labels, int n) {
    delivered_.clear();
    data_ = data;
    labels_ = labels;
    samples_ = n;
    next_ = 0;
  }

  int batch_size() const { return settings().batch_size(); }
  int channels() const { return settings().channels(); }
  int height() const { return settings().height(); }
  int width() const { return settings().width(); }

 private:
  template <typename>
  friend class Net;

  const MemoryDataParameter& settings() const { return this->layer_param().memory_data_param(); }

  Dtype *data_ = nullptr, *labels_ = nullptr;
  vector<float> delivered_;  // The last batch, as it was.
  int samples_ = 0, next_ = 0;
};

}  // namespace caffe
