#include "caffe/layers/conv_layer.hpp"

namespace caffe {

// A convolution by im2col, from its base's parts, whose weights pass through tanh.
template <typename Dtype>
class ColumnConvolutionLayer : public ConvolutionLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit ColumnConvolutionLayer(const LayerParameter& param) : ConvolutionLayer<Dtype>(param) {}
  const char* type() const override { return "ColumnConvolution"; }

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override {
    bounded_.ReshapeLike(*this->blobs_[0]);
    for (int i = 0; i < bounded_.count(); ++i)
      bounded_.mutable_cpu_data()[i] = std::tanh(this->blobs_[0]->cpu_data()[i]);
    for (int n = 0; n < this->num_; ++n) {
      Dtype* y = top[0]->mutable_cpu_data() + n * this->top_dim_;
      this->forward_cpu_gemm(bottom[0]->cpu_data() + n * this->bottom_dim_, bounded_.cpu_data(), y);
      this->forward_cpu_bias(y, this->blobs_[1]->cpu_data());
    }
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    caffe_set(bounded_.count(), Dtype(0), bounded_.mutable_cpu_diff());
    for (int n = 0; n < this->num_; ++n) {
      const Dtype* dy = top[0]->cpu_diff() + n * this->top_dim_;
      this->backward_cpu_bias(this->blobs_[1]->mutable_cpu_diff(), dy);
      this->weight_cpu_gemm(bottom[0]->cpu_data() + n * this->bottom_dim_, dy,
                            bounded_.mutable_cpu_diff());
      if (propagate_down[0])
        this->backward_cpu_gemm(dy, bounded_.cpu_data(),
                                bottom[0]->mutable_cpu_diff() + n * this->bottom_dim_);
    }
    for (int i = 0; i < bounded_.count(); ++i) {
      const Dtype weight = bounded_.cpu_data()[i];
      this->blobs_[0]->mutable_cpu_diff()[i] += (1 - weight * weight) * bounded_.cpu_diff()[i];
    }
  }

  // Caffe's ConvolutionLayer has GPU functions of its own, which would skip the tanh.
  void Forward_gpu(const Blobs& bottom, const Blobs& top) override { Forward_cpu(bottom, top); }
  void Backward_gpu(const Blobs& top, const vector<bool>& propagate_down,
                    const Blobs& bottom) override {
    Backward_cpu(top, propagate_down, bottom);
  }

  Blob<Dtype> bounded_;
};

INSTANTIATE_CLASS(ColumnConvolutionLayer);
REGISTER_LAYER_CLASS(ColumnConvolution);

}  // namespace caffe
