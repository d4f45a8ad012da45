// The loops of blobFromImage and of the detectors' layers, which NumPy would be slow at.
#include <algorithm>
#include <cmath>

#include "core/tensor.h"
#include "layers/detection/boxes.h"
#include "python/native/dnn/bindings.h"

namespace crema::python {
namespace {

// OpenCV interpolates bytes with 11-bit fixed-point weights, and drops low bits on the way. A
// pixel's last bit can change a detector's output, so this rounds exactly as OpenCV does.
// Bitmap::Resized may differ from that by 1.
struct ByteBlend {
  using Pixel = uint8_t;
  using Sum = int32_t;
  using Position = float;
  static Sum Weight(float share) { return static_cast<Sum>(std::nearbyint(share * 2048)); }
  static Sum Across(Sum left, Sum right) { return (left + right) >> 4; }
  static float Down(Sum above, Sum below) { return ((above >> 16) + (below >> 16) + 2) >> 2; }
};

struct FloatBlend {
  using Pixel = float;
  using Sum = float;
  using Position = double;
  static Sum Weight(float share) { return share; }
  static Sum Across(Sum left, Sum right) { return left + right; }
  static float Down(Sum above, Sum below) { return above + below; }
};

// Along one axis, output i is centred at (i + skipped + 0.5)·step in the input.
struct Sampling {
  double step;
  int64_t skipped;
};

// Plane c of the blob is (channel `source` - mean)·scale.
struct Plane {
  int source;
  float mean, scale;
};

// The two inputs that an output is interpolated from along one axis, and their weights.
template <class Blend>
struct Tap {
  // Past the top or the bottom, OpenCV blends a row with itself, which rounds differently.
  Tap(int64_t index, Sampling sampling, int64_t size, bool is_across) {
    const auto centre = static_cast<typename Blend::Position>(
        (static_cast<double>(index + sampling.skipped) + 0.5) * sampling.step - 0.5);
    const auto before = static_cast<int64_t>(std::floor(centre));
    const bool is_outside = before < 0 || before >= size - 1;
    const float share = is_across && is_outside ? 0 : static_cast<float>(centre - before);
    first = std::clamp<int64_t>(before, 0, size - 1);
    second = std::clamp<int64_t>(before + 1, 0, size - 1);
    first_weight = Blend::Weight(1 - share);
    second_weight = Blend::Weight(share);
  }

  int64_t first, second;
  typename Blend::Sum first_weight, second_weight;
};

// Resizes bilinearly from `image` (height, width, Channels) to `blob` (Channels, height, width).
template <class Blend, int Channels>
void WriteBlended(const Tensor& image, const Tensor& blob, Sampling down, Sampling across,
                  const std::vector<Plane>& planes) {
  using Pixel = typename Blend::Pixel;
  using Sum = typename Blend::Sum;
  const int64_t height = blob.shape[1], width = blob.shape[2];
  std::vector<Tap<Blend>> columns;
  columns.reserve(width);
  for (int64_t x = 0; x < width; ++x)
    columns.emplace_back(x, across, image.shape[1], /*is_across=*/true);
  std::vector<Sum> rows(2 * Channels * width);
  Sum *const above = rows.data(), *const below = above + Channels * width;
  const auto blend_row = [&](int64_t y, Sum* __restrict out) {
    const Pixel* row = static_cast<const Pixel*>(image.data) + y * image.shape.count(1);
    for (int64_t x = 0; x < width; ++x) {
      const Tap<Blend> tap = columns[x];
      for (int c = 0; c < Channels; ++c) {
        out[c * width + x] = Blend::Across(row[tap.first * Channels + c] * tap.first_weight,
                                           row[tap.second * Channels + c] * tap.second_weight);
      }
    }
  };
  for (int64_t y = 0; y < height; ++y) {
    const Tap<Blend> tap(y, down, image.shape[0], /*is_across=*/false);
    blend_row(tap.first, above);
    blend_row(tap.second, below);
    for (int c = 0; c < Channels; ++c) {
      const Plane plane = planes[c];
      const Sum *first = above + plane.source * width, *second = below + plane.source * width;
      float* __restrict out = blob.as<float>() + (c * height + y) * width;
      for (int64_t x = 0; x < width; ++x) {
        const float value = Blend::Down(first[x] * tap.first_weight, second[x] * tap.second_weight);
        out[x] = (value - plane.mean) * plane.scale;
      }
    }
  }
}

// Does what WriteBlended does when there is no resizing, so that each output is one input.
template <class Blend, int Channels>
void WriteCopied(const Tensor& image, const Tensor& blob, Sampling down, Sampling across,
                 const std::vector<Plane>& planes) {
  const int64_t height = blob.shape[1], width = blob.shape[2];
  for (int64_t y = 0; y < height; ++y) {
    const auto* row = static_cast<const typename Blend::Pixel*>(image.data) +
                      (y + down.skipped) * image.shape.count(1) + across.skipped * Channels;
    for (int c = 0; c < Channels; ++c) {
      const Plane plane = planes[c];
      float* __restrict out = blob.as<float>() + (c * height + y) * width;
      for (int64_t x = 0; x < width; ++x)
        out[x] = (row[x * Channels + plane.source] - plane.mean) * plane.scale;
    }
  }
}

template <class Blend, int Channels>
auto Writer(bool copies) {
  return copies ? WriteCopied<Blend, Channels> : WriteBlended<Blend, Channels>;
}

// The caller has checked that there are 1, 3 or 4 channels, and a plane for each.
template <class Blend>
void WritePlanes(const py::array_t<typename Blend::Pixel, py::array::c_style>& image,
                 const Floats& blob, Sampling down, Sampling across,
                 const std::vector<Plane>& planes) {
  const auto tensor_of = [](const py::array& array) {
    return Tensor{const_cast<void*>(array.data()),
                  {array.shape(0), array.shape(1), array.shape(2)}};
  };
  const Tensor from = tensor_of(image), to = tensor_of(blob);
  const bool copies = down.step == 1 && across.step == 1 &&
                      down.skipped + to.shape[1] <= from.shape[0] &&
                      across.skipped + to.shape[2] <= from.shape[1];
  const auto write = planes.size() == 1   ? Writer<Blend, 1>(copies)
                     : planes.size() == 3 ? Writer<Blend, 3>(copies)
                                          : Writer<Blend, 4>(copies);
  const WithoutGil release;
  write(from, to, down, across, planes);
}

// NMS over boxes that are sorted by score. Returns the indices of the first `most` boxes that no
// earlier survivor overlaps by more than `threshold`.
std::vector<int> Suppress(const Floats& boxes, float threshold, float pixel, size_t most) {
  std::vector<ScoredBox> sorted(boxes.size() / 4);
  for (int i = 0; i < std::ssize(sorted); ++i) {
    const float* box = boxes.data() + 4 * i;
    sorted[i] = {.box = {box[0], box[1], box[2], box[3]}, .score = 0, .label = i};
  }
  std::vector<int> places;
  for (const ScoredBox& kept : Suppression{threshold, 1, pixel}.Apply(sorted, most))
    places.push_back(kept.label);
  return places;
}

}  // namespace

void BindDnnImages(py::module_& module) {
  py::class_<Sampling>(module, "Sampling").def(py::init<double, int64_t>());
  py::class_<Plane>(module, "Plane").def(py::init<int, float, float>());
  module.def("write_planes", WritePlanes<ByteBlend>);
  module.def("write_planes", WritePlanes<FloatBlend>);
  module.def("suppress", Suppress);
}

}  // namespace crema::python
