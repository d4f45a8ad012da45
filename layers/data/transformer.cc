#include "layers/data/transformer.h"

#include <cstring>

#include "backend/launch.h"
#include "io/binary_proto.h"
#include "io/stored_blob.h"
#include "proto/data.pb.h"

namespace crema {

Transformer::Transformer(const LayerConfig& config, int64_t batch_size, const Image& first)
    : training_(config.training()), are_bytes_(first.are_bytes) {
  const auto& settings = config.Get<proto::TransformationParameter>();
  mirrors_ = settings.mirror();
  crop_ = settings.crop_size();
  scale_ = settings.scale();
  if (settings.force_color()) config.WarnIgnored("force_color");
  if (settings.force_gray()) config.WarnIgnored("force_gray");
  ReadMean(config, first.shape[0]);
  const Shape image = Cropped(first.shape);
  batch_shape_ = {batch_size, image[0], image[1], image[2]};
}

void Transformer::ReadMean(const LayerConfig& config, int64_t channels) {
  const auto& settings = config.Get<proto::TransformationParameter>();
  const auto& values = settings.mean_value();
  if (!settings.has_mean_file()) {
    RequireField(values.size() <= 1 || values.size() == channels, "mean_value", "is given ",
                 values.size(), " times, but the images have ", channels, " channels");
    mean_shape_ = {channels, 0, 0};
    mean_.assign(values.begin(), values.end());
    mean_.resize(channels, values.empty() ? 0 : values[0]);
    return;
  }
  RequireField(values.empty(), "mean_value", "cannot stand beside mean_file");
  mean_file_ = config.Resolve(settings.mean_file());
  proto::BlobProto stored;
  ReadBinaryProto(mean_file_, "a mean file", stored);
  const Shape shape = Concerning(mean_file_, [&] { return ShapeOf(stored); });
  const int rank = shape.rank();
  Require(rank >= 3 && shape.count(0, rank - 3) == 1, mean_file_, ": has shape ", shape,
          ", which is not that of one image");
  mean_shape_ = shape.Slice(rank - 3, rank);
  mean_.resize(shape.count());
  LoadValues(stored, {mean_.data(), shape});
}

Shape Transformer::Cropped(const Shape& image) const {
  RequireField(mean_file_.empty() || image == mean_shape_, "mean_file", mean_file_, " has shape ",
               mean_shape_, ", but the image has ", image);
  RequireField(crop_ <= image[1] && crop_ <= image[2], "crop_size", crop_,
               " is larger than the image, which has shape ", image);
  return crop_ > 0 ? Shape{image[0], crop_, crop_} : image;
}

size_t Transformer::batch_bytes() const {
  return header_bytes() + batch_shape_.count() * pixel_bytes();
}

void Transformer::Pack(const Image& image, const Random& random, int64_t index,
                       std::byte* batch) const {
  const Shape shape = Cropped(image.shape), expected = batch_shape_.Slice(1, 4);
  Require(shape == expected, "has shape ", shape, ", but the first image has ", expected);
  Require(image.are_bytes == are_bytes_,
          "one of it and the first image holds bytes, and the other floats");
  const auto offset = [&](int axis) {
    const int64_t slack = image.shape[axis] - shape[axis];
    return static_cast<int>(training_ ? random.Bits(axis) % (slack + 1) : slack / 2);
  };
  const Sample sample{image.label, offset(1), offset(2), mirrors_ && random.Bits(0) % 2 == 1};
  std::memcpy(batch + index * sizeof sample, &sample, sizeof sample);

  std::byte* to = batch + header_bytes() + index * shape.count() * pixel_bytes();
  const size_t row_bytes = shape[2] * pixel_bytes();
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    for (int64_t y = sample.top; y < sample.top + shape[1]; ++y, to += row_bytes) {
      const int64_t first = (channel * image.shape[1] + y) * image.shape[2] + sample.left;
      std::memcpy(to, static_cast<const std::byte*>(image.pixels) + first * pixel_bytes(),
                  row_bytes);
    }
  }
}

void Transformer::Prepare(Device& device) {
  const size_t bytes = mean_.size() * sizeof(float);
  device.Upload(device_mean_.Reserve(device, bytes), mean_.data(), bytes);
}

void Transformer::Unpack(const std::byte* batch, const Frame& f) const {
  const auto* samples = reinterpret_cast<const Sample*>(batch);
  const Shape& shape = batch_shape_;
  VisitReal(f.tops[0].dtype, [&]<class T>() {
    ForEachRow(f.device, shape.count(0, 3), shape[3],
               TransformRows<T>{shape[1], shape[2], shape[3], samples, batch + header_bytes(),
                                are_bytes_, device_mean_.as<float>(), mean_shape_[1],
                                mean_shape_[2], scale_, f.tops[0].as<T>()});
    if (f.tops.size() > 1) ForEach(f.device, shape[0], CopyLabels<T>{samples, f.tops[1].as<T>()});
  });
}

}  // namespace crema
