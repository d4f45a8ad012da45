#pragma once

#include "caffe/detail/fold.hpp"
#include "caffe/filler.hpp"
#include "caffe/layer.hpp"
#include "caffe/util/im2col.hpp"

namespace caffe {
namespace detail {

// A convolution's window. Each vector has a value for each spatial axis.
struct WindowSizes {
  // `param` is a ConvolutionParameter of any schema.
  static WindowSizes Read(const google::protobuf::Message& param, int axes);

  vector<int> kernel, stride, pad, dilation;
};

}  // namespace detail

// The steps of a convolution by im2col, which a subclass puts together, one image at a time.
// "Input" and "output" are those of a convolution, so a deconvolution's input is its top, and its
// output is its bottom.
template <typename Dtype>
class BaseConvolutionLayer : public Layer<Dtype> {
 public:
  explicit BaseConvolutionLayer(const LayerParameter& param) : Layer<Dtype>(param) {}

  int MinBottomBlobs() const override { return 1; }
  int MinTopBlobs() const override { return 1; }
  bool EqualNumBottomTopBlobs() const override { return true; }

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                  const vector<Blob<Dtype>*>& /*top*/) override {
    const ConvolutionParameter& param = this->layer_param_.convolution_param();
    channel_axis_ = bottom[0]->CanonicalAxisIndex(param.axis());
    num_spatial_axes_ = bottom[0]->num_axes() - channel_axis_ - 1;
    channels_ = bottom[0]->shape(channel_axis_);
    num_output_ = param.num_output();
    group_ = param.group();
    bias_term_ = param.bias_term();
    CREMA_REQUIRE(num_output_ > 0 && group_ > 0 && num_output_ % group_ == 0 &&
                  channels_ % group_ == 0)
        << "group " << group_ << " must divide num_output " << num_output_ << " and the bottom's "
        << channels_ << " channels";

    const auto sizes = detail::WindowSizes::Read(param, num_spatial_axes_);
    Assign(sizes.kernel, kernel_shape_);
    Assign(sizes.stride, stride_);
    Assign(sizes.pad, pad_);
    Assign(sizes.dilation, dilation_);
    const vector<int> ones(num_spatial_axes_, 1), zeros(num_spatial_axes_);
    is_1x1_ = sizes.kernel == ones && sizes.stride == ones && sizes.pad == zeros;

    vector<int> filters = {reverse_dimensions() ? channels_ : num_output_,
                           (reverse_dimensions() ? num_output_ : channels_) / group_};
    filters.insert(filters.end(), sizes.kernel.begin(), sizes.kernel.end());
    MakeBlob(0, filters, param.weight_filler());
    if (bias_term_) MakeBlob(1, {num_output_}, param.bias_filler());
    this->param_propagate_down_.resize(this->blobs_.size(), true);
    filters_ = filters[0] / group_;
    fan_in_ = this->blobs_[0]->count(1);
    weight_offset_ = filters_ * fan_in_;
  }

  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    bottom_shape_ = &bottom[0]->shape();
    for (const Blob<Dtype>* each : bottom) {
      CREMA_REQUIRE(each->shape() == *bottom_shape_ && each->shape(channel_axis_) == channels_ &&
                    each->num_axes() == channel_axis_ + 1 + num_spatial_axes_)
          << "a bottom of shape " << each->shape_string()
          << " does not fit the weights or the others";
    }
    compute_output_shape();
    vector<int> shape(bottom_shape_->begin(), bottom_shape_->begin() + channel_axis_);
    shape.push_back(num_output_);
    shape.insert(shape.end(), output_shape_.begin(), output_shape_.end());
    for (Blob<Dtype>* each : top) each->Reshape(shape);
    num_ = bottom[0]->count(0, channel_axis_);
    bottom_dim_ = bottom[0]->count(channel_axis_);
    top_dim_ = top[0]->count(channel_axis_);
    out_spatial_dim_ = top_dim_ / num_output_;

    const vector<int>& input = reverse_dimensions() ? shape : *bottom_shape_;
    const vector<int>& output = reverse_dimensions() ? *bottom_shape_ : shape;
    Assign({input.begin() + channel_axis_, input.end()}, conv_input_shape_);
    col_buffer_shape_.assign(output.begin() + channel_axis_, output.end());
    col_buffer_shape_[0] = fan_in_ * group_;
    columns_.Reshape(col_buffer_shape_);
    places_ = columns_.count(1);
    ones_.Reshape(vector<int>{out_spatial_dim_});
    caffe_set(ones_.count(), Dtype(1), ones_.mutable_cpu_data());
  }

 protected:
  // Whether the layer is a deconvolution.
  virtual bool reverse_dimensions() = 0;
  // Sets output_shape_ to the top's spatial axes.
  virtual void compute_output_shape() = 0;

  // Returns the bottom's channels for axis 0, and its spatial sizes for the axes after that.
  int input_shape(int axis) { return (*bottom_shape_)[channel_axis_ + axis]; }

  // Defines the steps for one `side`, which is cpu or gpu. The steps for the weights' and the
  // bias's gradients accumulate into them. `skip_im2col` reuses the columns of the last call.
#define CREMA_CONVOLUTION_STEPS(side, to_columns, to_image)                                        \
  void forward_##side##_gemm(const Dtype* input, const Dtype* weights, Dtype* output,              \
                             bool skip_im2col = false) {                                           \
    if (!is_1x1_ && !skip_im2col)                                                                  \
      Fold(detail::Fold::to_columns, input, columns_.mutable_##side##_data());                     \
    const Dtype* columns = is_1x1_ ? input : columns_.side##_data();                               \
    for (int g = 0; g < group_; ++g) {                                                             \
      caffe_##side##_gemm<Dtype>(CblasNoTrans, CblasNoTrans, filters_, places_, fan_in_, 1,        \
                                 weights + g * weight_offset_, columns + g * fan_in_ * places_, 0, \
                                 output + g * filters_ * places_);                                 \
    }                                                                                              \
  }                                                                                                \
  void backward_##side##_gemm(const Dtype* output, const Dtype* weights, Dtype* input) {           \
    Dtype* columns = is_1x1_ ? input : columns_.mutable_##side##_data();                           \
    for (int g = 0; g < group_; ++g) {                                                             \
      caffe_##side##_gemm<Dtype>(CblasTrans, CblasNoTrans, fan_in_, places_, filters_, 1,          \
                                 weights + g * weight_offset_, output + g * filters_ * places_, 0, \
                                 columns + g * fan_in_ * places_);                                 \
    }                                                                                              \
    if (!is_1x1_) Fold(detail::Fold::to_image, columns, input);                                    \
  }                                                                                                \
  void weight_##side##_gemm(const Dtype* input, const Dtype* output, Dtype* weights) {             \
    if (!is_1x1_) Fold(detail::Fold::to_columns, input, columns_.mutable_##side##_data());         \
    const Dtype* columns = is_1x1_ ? input : columns_.side##_data();                               \
    for (int g = 0; g < group_; ++g) {                                                             \
      caffe_##side##_gemm<Dtype>(CblasNoTrans, CblasTrans, filters_, fan_in_, places_, 1,          \
                                 output + g * filters_ * places_, columns + g * fan_in_ * places_, \
                                 1, weights + g * weight_offset_);                                 \
    }                                                                                              \
  }                                                                                                \
  void forward_##side##_bias(Dtype* top, const Dtype* bias) {                                      \
    caffe_##side##_gemm<Dtype>(CblasNoTrans, CblasNoTrans, num_output_, out_spatial_dim_, 1, 1,    \
                               bias, ones_.side##_data(), 1, top);                                 \
  }                                                                                                \
  void backward_##side##_bias(Dtype* bias, const Dtype* top) {                                     \
    caffe_##side##_gemv<Dtype>(CblasNoTrans, num_output_, out_spatial_dim_, 1, top,                \
                               ones_.side##_data(), 1, bias);                                      \
  }
  CREMA_CONVOLUTION_STEPS(cpu, kToColumns, kToImage)
#ifndef CPU_ONLY
  CREMA_CONVOLUTION_STEPS(gpu, kToColumnsOnGpu, kToImageOnGpu)
#endif
#undef CREMA_CONVOLUTION_STEPS

  Blob<int> kernel_shape_, stride_, pad_, dilation_, conv_input_shape_;
  vector<int> col_buffer_shape_, output_shape_;
  const vector<int>* bottom_shape_ = nullptr;
  int channel_axis_ = 0, num_spatial_axes_ = 0;
  int num_ = 0, channels_ = 0, num_output_ = 0, group_ = 1;
  // The numbers of values in one image of the bottom, one image of the top, and one channel of the
  // top.
  int bottom_dim_ = 0, top_dim_ = 0, out_spatial_dim_ = 0;
  int weight_offset_ = 0;  // The number of weights in one group.
  bool bias_term_ = false, is_1x1_ = false, force_nd_im2col_ = false;

 private:
  static void Assign(const vector<int>& values, Blob<int>& blob) {
    blob.Reshape(vector<int>{static_cast<int>(values.size())});
    std::copy(values.begin(), values.end(), blob.mutable_cpu_data());
  }

  void MakeBlob(size_t index, const vector<int>& shape, const FillerParameter& filler) {
    if (index >= this->blobs_.size()) {
      this->blobs_.emplace_back(new Blob<Dtype>(shape));
      std::unique_ptr<Filler<Dtype>>(GetFiller<Dtype>(filler))->Fill(this->blobs_.back().get());
    }
    CREMA_REQUIRE(this->blobs_[index]->shape() == shape)
        << "weights of shape " << this->blobs_[index]->shape_string() << " do not fit the settings";
  }

  void Fold(detail::Fold fold, const Dtype* from, Dtype* to) {
    detail::RunFold(fold,
                    {num_spatial_axes_, conv_input_shape_.cpu_data(), kernel_shape_.cpu_data(),
                     pad_.cpu_data(), stride_.cpu_data(), dilation_.cpu_data(), true},
                    from, to);
  }

  // In each group, the weights are filters_ × fan_in_, and the columns are fan_in_ × places_.
  int filters_ = 0, fan_in_ = 0, places_ = 0;
  Blob<Dtype> columns_, ones_;
};

namespace detail {

// The base of ConvolutionLayer and DeconvolutionLayer. It runs crema's own layer, but also keeps
// BaseConvolutionLayer's members up to date, for a subclass that does its own convolution.
template <typename Dtype, bool kIsDeconvolution>
class BuiltInConvolution : public BuiltInLayer<Dtype, BaseConvolutionLayer<Dtype>> {
 public:
  using BuiltInLayer<Dtype, BaseConvolutionLayer<Dtype>>::BuiltInLayer;

  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    BaseConvolutionLayer<Dtype>::Reshape(bottom, top);  // NOLINT(bugprone-parent-virtual-call)
  }

 protected:
  bool reverse_dimensions() override { return kIsDeconvolution; }

  void compute_output_shape() override {
    this->output_shape_.clear();
    for (int axis = 0; axis < this->num_spatial_axes_; ++axis) {
      const int size = this->input_shape(axis + 1), stride = this->stride_.cpu_data()[axis];
      const int span =
          (this->kernel_shape_.cpu_data()[axis] - 1) * this->dilation_.cpu_data()[axis] + 1;
      const int loss = span - 2 * this->pad_.cpu_data()[axis];
      this->output_shape_.push_back(kIsDeconvolution ? (size - 1) * stride + loss
                                                     : (size - loss) / stride + 1);
    }
  }
};

}  // namespace detail
}  // namespace caffe
