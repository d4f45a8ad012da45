#pragma once

#include <string>
#include <vector>

#include "graph/layer_config.h"
#include "graph/operation.h"
#include "layers/data/transformer_kernel.h"

namespace crema {

// A planar image in host memory.
struct Image {
  Shape shape;     // (channels, height, width)
  bool are_bytes;  // Or floats.
  const void* pixels;
  int label;
};

// Applies transform_param. The host only crops, so that a batch travels as bytes; the device
// subtracts the mean, scales and mirrors.
class Transformer {
 public:
  // `first` fixes the shape and type that every image must have once it is cropped.
  Transformer(const LayerConfig& config, int64_t batch_size, const Image& first);

  const Shape& batch_shape() const { return batch_shape_; }
  size_t batch_bytes() const;

  // On the host: puts an image in its place in a batch. `random` is that image's own.
  void Pack(const Image& image, const Random& random, int64_t index, std::byte* batch) const;

  // On the device: fills the frame's tops, the second with the labels, from a packed batch.
  void Prepare(Device& device);
  void Unpack(const std::byte* batch, const Frame& frame) const;

 private:
  void ReadMean(const LayerConfig& config, int64_t channels);
  Shape Cropped(const Shape& image) const;
  size_t pixel_bytes() const { return are_bytes_ ? 1 : sizeof(float); }
  size_t header_bytes() const { return batch_shape_[0] * sizeof(Sample); }

  bool training_, mirrors_, are_bytes_;
  int64_t crop_;
  float scale_;
  std::string mean_file_;
  Shape mean_shape_;  // That of an image, or (channels, 0, 0).
  std::vector<float> mean_;
  Buffer device_mean_;
  Shape batch_shape_;
};

}  // namespace crema
