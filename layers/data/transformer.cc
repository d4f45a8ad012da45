#include "layers/data/transformer.h"

#include <algorithm>
#include <cstring>

#include "backend/launch.h"

#include "proto/data.pb.h"

namespace crema {

Transformer::Transformer(const LayerConfig& config, const proto::TransformationParameter& settings,
                         int64_t batch_size, const Record& first)
    : training_(config.training()),
      mirrors_(settings.mirror()),
      are_bytes_(first.are_bytes),
      crop_(settings),
      labels_(std::ssize(first.labels)),
      scale_(settings.scale()),
      mean_(config, settings, first.shape[0]),
      batch_shape_(Shape{batch_size}.Append(Cropped(first.shape))),
      augmenter_(config, settings, batch_shape_) {}

Shape Transformer::Cropped(const Shape& image) const {
  RequireField(mean_.file.empty() || image == mean_.shape, "mean_file", mean_.file, " has shape ",
               mean_.shape, ", but the image has ", image, ColourHint(image[0], mean_.shape[0]));
  if (crop_.height > image[1] || crop_.width > image[2]) {
    FailField("crop_size", crop_.height,
              crop_.width == crop_.height ? "" : Text(" by ", crop_.width),
              " is larger than the image, which has shape ", image);
  }
  return crop_.height > 0 ? Shape{image[0], crop_.height, crop_.width} : image;
}

size_t Transformer::batch_bytes() const {
  return header_bytes() + batch_shape_.count() * pixel_bytes();
}

void Transformer::Pack(const Record& image, const Random& random, int64_t index,
                       std::byte* batch) const {
  const Shape shape = Cropped(image.shape), expected = batch_shape_.Slice(1, 4);
  Require(shape == expected, "has shape ", shape, ", but the first image has ", expected,
          ColourHint(shape[0], expected[0]));
  Require(std::ssize(image.labels) == labels_, "has ", image.labels.size(),
          " labels, but the first image has ", labels_);
  Require(image.are_bytes == are_bytes_,
          "one of it and the first image holds bytes, and the other floats");
  // The random window lies in the image padded by max_shift. The nearest crop that is wholly inside
  // the image contains all of the window's real pixels, so the host packs that crop and the device
  // shifts it.
  const auto slack = [&](int axis) { return static_cast<int>(image.shape[axis] - shape[axis]); };
  const auto offset = [&](int axis) {
    const int padding = augmenter_.max_shift();
    const int64_t places = int64_t{slack(axis)} + 2 * padding + 1;
    return training_ ? static_cast<int>(random.Bits(axis) % places) - padding : slack(axis) / 2;
  };
  const int top = offset(1), left = offset(2);
  const Sample sample{std::clamp(top, 0, slack(1)), std::clamp(left, 0, slack(2)),
                      mirrors_ && random.Bits(0) % 2 == 1};
  if (augmenter_.is_on()) {
    Variation variation = augmenter_.Choose(batch_shape_, index, random.Fork(3));
    variation.shift_y = top - sample.top;
    variation.shift_x = left - sample.left;
    std::memcpy(batch + variations_offset() + index * sizeof variation, &variation,
                sizeof variation);
  }
  std::ranges::copy(image.labels, reinterpret_cast<double*>(batch) + index * labels_);
  std::memcpy(batch + label_bytes() + index * sizeof sample, &sample, sizeof sample);

  std::byte* to = batch + header_bytes() + index * shape.count() * pixel_bytes();
  const size_t row_bytes = shape[2] * pixel_bytes();
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    for (int64_t y = sample.top; y < sample.top + shape[1]; ++y, to += row_bytes) {
      const int64_t first = (channel * image.shape[1] + y) * image.shape[2] + sample.left;
      std::memcpy(to, image.values.data() + first * pixel_bytes(), row_bytes);
    }
  }
}

void Transformer::Prepare(Device& device) {
  const size_t bytes = mean_.values.size() * sizeof(float);
  device.Upload(device_mean_.Reserve(device, bytes), mean_.values.data(), bytes);
}

void Transformer::Unpack(const std::byte* batch, const Frame& f) const {
  const auto* labels = reinterpret_cast<const double*>(batch);
  const auto* samples = reinterpret_cast<const Sample*>(batch + label_bytes());
  const auto* variations = reinterpret_cast<const Variation*>(batch + variations_offset());
  const Shape& shape = f.tops[0].shape;
  VisitReal(f.tops[0].dtype, [&]<class T>() {
    const TransformRows<T> plain{shape[1],
                                 shape[2],
                                 shape[3],
                                 samples,
                                 batch + header_bytes(),
                                 are_bytes_,
                                 device_mean_.as<float>(),
                                 mean_.shape[1],
                                 mean_.shape[2],
                                 scale_,
                                 f.tops[0].as<T>()};
    if (augmenter_.is_on()) {
      ForEachRow(f.device, shape.count(0, 3), shape[3], AugmentRows<T>{plain, variations});
    } else {
      ForEachRow(f.device, shape.count(0, 3), shape[3], plain);
    }
    if (f.tops.size() > 1)
      ForEach(f.device, f.tops[1].count(), CopyLabels<T>{labels, f.tops[1].as<T>()});
    if (f.tops.size() > 2) {
      ForEach(
          f.device, f.tops[2].count(),
          CopyMixedLabels<T>{labels, labels_, variations, f.tops[2].as<T>(), f.tops[3].as<T>()});
    }
  });
}

}  // namespace crema
