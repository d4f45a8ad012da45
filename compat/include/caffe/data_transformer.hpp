#pragma once

#include "caffe/blob.hpp"
#include "caffe/detail/image.hpp"
#include "caffe/util/rng.hpp"

namespace caffe {
namespace detail {

// The mean that transform_param subtracts from images of one shape: a whole image, or a value for
// each channel.
struct MeanImage {
  // `param` is a TransformationParameter of any schema.
  static MeanImage Read(const google::protobuf::Message& param, const vector<int>& shape);

  float at(int channel, int y, int x) const {
    return values[is_image ? (channel * shape[1] + y) * shape[2] + x : channel];
  }

  vector<int> shape;
  bool is_image;
  vector<float> values;
};

}  // namespace detail

// Crops, subtracts the mean, scales and mirrors. A crop is random in the TRAIN phase, and otherwise
// centred. The result blob must have the shape that InferBlobShape gives, but may hold more images.
template <typename Dtype>
class DataTransformer {
 public:
  DataTransformer(const TransformationParameter& param, Phase phase)
      : param_(param), phase_(phase) {}
  virtual ~DataTransformer() = default;

  // Seeds the transformer's random numbers from the thread's.
  void InitRand() {
    const bool draws = param_.mirror() || (phase_ == TRAIN && param_.crop_size() > 0);
    rng_.reset(draws ? new Caffe::RNG((*caffe_rng())()) : nullptr);
  }

  void Transform(const Datum& datum, Blob<Dtype>* result) { TransformOne(datum, 0, result); }
  void Transform(const vector<Datum>& data, Blob<Dtype>* result) { TransformEach(data, result); }
  // All the images get the same crop and mirroring. An empty result is given its shape.
  void Transform(Blob<Dtype>* images, Blob<Dtype>* result) {
    const vector<int> shape = {images->channels(), images->height(), images->width()};
    if (result->count() == 0) result->Reshape(BatchShape(images->num(), shape));
    const Choice choice = Choose(shape);
    for (int n = 0; n < images->num(); ++n)
      Apply(images->cpu_data() + images->offset(n), shape, choice, PlaceIn(result, n, shape));
  }

  vector<int> InferBlobShape(const Datum& datum) {
    return BatchShape(1, datum.encoded() ? ShapeOf(Decode(datum)) : ShapeOf(datum));
  }
  vector<int> InferBlobShape(const vector<Datum>& data) { return InferForEach(data); }

#ifdef CREMA_CAFFE_HAS_OPENCV
  void Transform(const cv::Mat& image, Blob<Dtype>* result) { TransformOne(image, 0, result); }
  void Transform(const vector<cv::Mat>& images, Blob<Dtype>* result) {
    TransformEach(images, result);
  }
  vector<int> InferBlobShape(const cv::Mat& image) {
    return BatchShape(1, {image.channels(), image.rows, image.cols});
  }
  vector<int> InferBlobShape(const vector<cv::Mat>& images) { return InferForEach(images); }
#endif

 protected:
  // Returns a random integer from 0 to n - 1.
  virtual int Rand(int n) {
    CREMA_REQUIRE(rng_) << "InitRand must be called first";
    return static_cast<int>((*static_cast<rng_t*>(rng_->generator()))() % n);
  }

  // The datum must not be encoded.
  void Transform(const Datum& datum, Dtype* result) {
    const vector<int> shape = ShapeOf(datum);
    const bool has_bytes = !datum.data().empty();
    const int64_t count =
        has_bytes ? static_cast<int64_t>(datum.data().size()) : datum.float_data_size();
    CREMA_REQUIRE(count == int64_t{shape[0]} * shape[1] * shape[2])
        << "the Datum's values do not fit its shape";
    has_bytes ? Apply(BytesOf(datum.data()), shape, Choose(shape), result)
              : Apply(datum.float_data().data(), shape, Choose(shape), result);
  }

  TransformationParameter param_;
  shared_ptr<Caffe::RNG> rng_;
  Phase phase_;

 private:
  struct Choice {
    bool mirrors;
    int top, left;
  };

  static const uint8_t* BytesOf(const string& bytes) {
    return reinterpret_cast<const uint8_t*>(bytes.data());
  }
  static vector<int> ShapeOf(const Datum& datum) {
    return {datum.channels(), datum.height(), datum.width()};
  }
  static vector<int> ShapeOf(const detail::Image& image) {
    return {image.channels, image.height, image.width};
  }

  detail::Image Decode(const Datum& datum) const {
    CREMA_REQUIRE(!param_.force_color() || !param_.force_gray())
        << "force_color and force_gray are both set";
    const bool is_forced = param_.force_color() || param_.force_gray();
    return detail::Image::Decode(datum.data(), is_forced
                                                   ? detail::Image::ColoursOf(param_.force_color())
                                                   : detail::Image::kAsStored);
  }

  vector<int> BatchShape(int images, const vector<int>& shape) const {
    const int crop = param_.crop_size();
    CREMA_REQUIRE(crop <= shape[1] && crop <= shape[2])
        << "crop_size " << crop << " is larger than an image of " << shape[1] << " by " << shape[2];
    return {images, shape[0], crop > 0 ? crop : shape[1], crop > 0 ? crop : shape[2]};
  }

  Dtype* PlaceIn(Blob<Dtype>* result, int index, const vector<int>& shape) const {
    const vector<int> has = {result->num(), result->channels(), result->height(), result->width()};
    CREMA_REQUIRE(index < has[0] && has == BatchShape(has[0], shape))
        << "a blob of shape " << result->shape_string() << " has no place for image " << index
        << ", of shape " << shape[0] << ' ' << shape[1] << ' ' << shape[2];
    return result->mutable_cpu_data() + result->offset(index);
  }

  Choice Choose(const vector<int>& shape) {
    const vector<int> cropped = BatchShape(1, shape);
    const bool is_random = phase_ == TRAIN && param_.crop_size() > 0;
    const auto offset = [&](int slack) { return is_random ? Rand(slack + 1) : slack / 2; };
    return {param_.mirror() && Rand(2) == 1, offset(shape[1] - cropped[2]),
            offset(shape[2] - cropped[3])};
  }

  template <typename Value>
  void Apply(const Value* planes, const vector<int>& shape, const Choice& choice, Dtype* result) {
    if (mean_.shape != shape) mean_ = detail::MeanImage::Read(param_, shape);
    const vector<int> cropped = BatchShape(1, shape);
    const int width = cropped[3];
    const Dtype scale = param_.scale();
    for (int c = 0; c < shape[0]; ++c) {
      for (int y = choice.top; y < choice.top + cropped[2]; ++y, result += width) {
        const Value* row = planes + (int64_t{c} * shape[1] + y) * shape[2];
        for (int i = 0, x = choice.left; i < width; ++i, ++x)
          result[choice.mirrors ? width - 1 - i : i] = (Dtype(row[x]) - mean_.at(c, y, x)) * scale;
      }
    }
  }

  void TransformOne(const detail::Image& image, int index, Blob<Dtype>* result) {
    const vector<int> shape = ShapeOf(image);
    Apply(BytesOf(image.Planes()), shape, Choose(shape), PlaceIn(result, index, shape));
  }
  void TransformOne(const Datum& datum, int index, Blob<Dtype>* result) {
    datum.encoded() ? TransformOne(Decode(datum), index, result)
                    : Transform(datum, PlaceIn(result, index, ShapeOf(datum)));
  }
#ifdef CREMA_CAFFE_HAS_OPENCV
  void TransformOne(const cv::Mat& image, int index, Blob<Dtype>* result) {
    TransformOne(detail::ImageOf(image), index, result);
  }
#endif

  template <typename Item>
  void TransformEach(const vector<Item>& items, Blob<Dtype>* result) {
    CREMA_REQUIRE(!items.empty()) << "there are no images";
    for (size_t i = 0; i < items.size(); ++i) TransformOne(items[i], static_cast<int>(i), result);
  }

  template <typename Item>
  vector<int> InferForEach(const vector<Item>& items) {
    CREMA_REQUIRE(!items.empty()) << "there are no images";
    vector<int> shape = InferBlobShape(items[0]);
    shape[0] = static_cast<int>(items.size());
    return shape;
  }

  detail::MeanImage mean_;
};

}  // namespace caffe
