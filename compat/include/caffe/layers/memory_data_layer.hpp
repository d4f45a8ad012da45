#pragma once

#include "caffe/layers/base_data_layer.hpp"

namespace caffe {

// A data layer that cycles through the program's arrays, one batch at a time.
template <typename Dtype>
class MemoryDataLayer : public BaseDataLayer<Dtype> {
 public:
  explicit MemoryDataLayer(const LayerParameter& param)
      : BaseDataLayer<Dtype>(param),
        batch_size_(param.memory_data_param().batch_size()),
        channels_(param.memory_data_param().channels()),
        height_(param.memory_data_param().height()),
        width_(param.memory_data_param().width()) {}

  const char* type() const override { return "MemoryData"; }
  int ExactNumBottomBlobs() const override { return 0; }
  int ExactNumTopBlobs() const override { return 2; }

  void DataLayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                      const vector<Blob<Dtype>*>& top) override {
    ShapeTops(top);
  }

  // The arrays must live as long as the net reads them. transform_param does not apply to them.
  void Reset(Dtype* data, Dtype* labels, int n) {
    LOG_IF(WARNING, this->layer_param_.has_transform_param() && !data_)
        << "transform_param has no effect on the arrays that MemoryData is given";
    Use(data, labels, n);
  }

  // These two keep a transformed copy of the images, which must make up whole batches.
  virtual void AddDatumVector(const vector<Datum>& data) {
    vector<int> labels;
    labels.reserve(data.size());
    for (const Datum& datum : data) labels.push_back(datum.label());
    Add(data, labels);
  }
#ifdef CREMA_CAFFE_HAS_OPENCV
  void AddMatVector(const vector<cv::Mat>& images, const vector<int>& labels) {
    Add(images, labels);
  }
#endif

  void set_batch_size(int size) {
    batch_size_ = size;
    pos_ = 0;
  }

  int batch_size() const { return batch_size_; }
  int channels() const { return channels_; }
  int height() const { return height_; }
  int width() const { return width_; }

  // Not Caffe's, and not for programs: the tops keep `owner` alive while they point into its
  // arrays.
  void KeepAlive(std::shared_ptr<void> owner) { owner_ = std::move(owner); }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& /*bottom*/,
                   const vector<Blob<Dtype>*>& top) override {
    CREMA_REQUIRE(data_) << "has no data: a program must give it arrays first";
    ShapeTops(top);
    CREMA_REQUIRE(labels_ && n_ > 0 && n_ % batch_size_ == 0)
        << "needs labels and whole batches of " << batch_size_ << ", not " << n_ << " samples";
    top[0]->BorrowData(data_ + pos_ * top[0]->count(1), owner_);
    top[1]->BorrowData(labels_ + pos_, owner_);
    pos_ = (pos_ + batch_size_) % n_;
  }

  int batch_size_, channels_, height_, width_;
  Dtype *data_ = nullptr, *labels_ = nullptr;
  int n_ = 0;
  size_t pos_ = 0;
  Blob<Dtype> added_data_, added_label_;

 private:
  void Use(Dtype* data, Dtype* labels, int n) {
    data_ = data;
    labels_ = labels;
    n_ = n;
    pos_ = 0;
  }

  void ShapeTops(const vector<Blob<Dtype>*>& top) const {
    CREMA_REQUIRE(batch_size_ > 0 && channels_ > 0 && height_ > 0 && width_ > 0)
        << "needs a positive batch_size, channels, height and width";
    top[0]->Reshape(batch_size_, channels_, height_, width_);
    top[1]->Reshape(batch_size_, 1, 1, 1);
  }

  template <typename Item>
  void Add(const vector<Item>& items, const vector<int>& labels) {
    CREMA_REQUIRE(items.size() == labels.size()) << "each image needs a label";
    const int count = static_cast<int>(items.size());
    added_data_.Reshape(count, channels_, height_, width_);
    added_label_.Reshape(count, 1, 1, 1);
    this->data_transformer_->Transform(items, &added_data_);
    std::copy(labels.begin(), labels.end(), added_label_.mutable_cpu_data());
    Use(added_data_.mutable_cpu_data(), added_label_.mutable_cpu_data(), count);
  }

  std::shared_ptr<void> owner_;
};

}  // namespace caffe
