// Resizing is linear and separable, so any mode can be written as one matrix for each axis. An
// Upsample or an Interp layer is used instead where it gives the same result.
#include <algorithm>
#include <cmath>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

struct ResizedAxis {
  int64_t input, output;
  double scale;  // Not output / input if the file gives a scale and input·scale is not whole.
};

class Resizer {
 public:
  // Upsample, and Resize before opset 11, have no choice of coordinates or of rounding.
  Resizer(NodeReader& n, bool is_old)
      : mode_(n.String("mode", "nearest")),
        coordinates_(is_old ? "asymmetric"
                            : n.String("coordinate_transformation_mode", "half_pixel")),
        rounding_(is_old ? "floor" : n.String("nearest_mode", "round_prefer_floor")),
        cubic_(n.Float("cubic_coeff_a", -0.75)),
        excludes_outside_(n.Int("exclude_outside", 0) != 0),
        antialiases_(n.Int("antialias", 0) != 0) {
    n.Ignore("extrapolation_value");  // Only tf_crop_and_resize has it.
    Require(is_nearest() || mode_ == "linear" || mode_ == "cubic", "its mode is ", Quoted(mode_));
  }

  bool is_nearest() const { return mode_ == "nearest"; }
  bool is_interp(const ResizedAxis& a) const {
    return mode_ == "linear" && coordinates_ == "align_corners" && (!antialiases_ || a.scale >= 1);
  }

  // Returns the input coordinate that the output index `at` maps to.
  double Source(const ResizedAxis& a, int64_t at) const {
    const auto y = static_cast<double>(at), input = static_cast<double>(a.input),
               output = static_cast<double>(a.output);
    const double centre = (y + 0.5) / a.scale - 0.5;
    if (coordinates_ == "half_pixel") return centre;
    if (coordinates_ == "pytorch_half_pixel") return a.output > 1 ? centre : 0;
    if (coordinates_ == "half_pixel_symmetric") return centre + (input - output / a.scale) / 2;
    if (coordinates_ == "tf_half_pixel_for_nn") return centre + 0.5;
    if (coordinates_ == "asymmetric") return y / a.scale;
    Require(coordinates_ == "align_corners", "its coordinates are ", Quoted(coordinates_));
    Require(std::abs(input * a.scale - output) < 1e-3,
            "runtimes disagree on align_corners with a scale that gives no whole size");
    return a.output > 1 ? y * (input - 1) / (output - 1) : 0;
  }

  Integers Nearest(const ResizedAxis& a) const {
    Integers indices = Sequence(0, a.output);
    for (int64_t& at : indices) {
      // Runtimes compute the coordinate in float32, which decides how ties are rounded.
      const double x = static_cast<float>(Source(a, at));
      at = std::clamp<int64_t>(Saturated(Rounded(x)), 0, a.input - 1);
    }
    return indices;
  }

  Array Matrix(const ResizedAxis& a) const {
    std::vector<float> matrix = simplify::ZeroMatrix(a.output, a.input);
    // Against aliasing, the filter is stretched to the spacing of the outputs.
    const double stretch = antialiases_ ? std::max(1 / a.scale, 1.0) : 1;
    const double radius = (mode_ == "cubic" ? 2 : 1) * stretch;
    for (int64_t at = 0; at < a.output; ++at) {
      const double x = Source(a, at);
      const std::span row = std::span(matrix).subspan(at * a.input, a.input);
      double sum = 0;
      for (int64_t tap = Saturated(std::ceil(x - radius)); tap <= Saturated(std::floor(x + radius));
           ++tap) {
        if (excludes_outside_ && (tap < 0 || tap >= a.input)) continue;
        const double weight = Filter(std::abs(static_cast<double>(tap) - x) / stretch);
        row[std::clamp<int64_t>(tap, 0, a.input - 1)] += static_cast<float>(weight);
        sum += weight;
      }
      for (float& weight : row) weight /= static_cast<float>(sum);
    }
    return Array::Of({a.output, a.input}, std::move(matrix));
  }

 private:
  double Rounded(double x) const {
    if (rounding_ == "floor") return std::floor(x);
    if (rounding_ == "ceil") return std::ceil(x);
    if (rounding_ == "round_prefer_ceil") return std::floor(x + 0.5);
    Require(rounding_ == "round_prefer_floor", "its nearest_mode is ", Quoted(rounding_));
    return std::ceil(x - 0.5);
  }

  // Returns the weight of the triangle filter, or of Keys's cubic, at a distance d.
  double Filter(double d) const {
    if (mode_ == "linear") return 1 - d;
    return d <= 1 ? ((cubic_ + 2) * d - (cubic_ + 3)) * d * d + 1
                  : cubic_ * (((d - 5) * d + 8) * d - 4);
  }

  std::string mode_, coordinates_, rounding_;
  double cubic_;
  bool excludes_outside_, antialiases_;
};

std::vector<ResizedAxis> ResizedAxes(NodeReader& n, const Shape& shape, bool is_old) {
  std::vector<ResizedAxis> all;
  for (const int64_t size : shape) all.push_back({size, size, 1});
  const Integers axes = AxesOf(shape, n.Ints("axes", Sequence(0, shape.num_axes())));
  const std::string policy = n.String("keep_aspect_ratio_policy", "stretch");
  Require(policy == "stretch", "its keep_aspect_ratio_policy is ", Quoted(policy));
  const bool has_sizes = n.has_input(3) && n.input(3).shape.count() > 0;
  const Value& given = n.has("scales") ? n.Tensor("scales")
                                       : n.input(has_sizes ? 3
                                                 : is_old  ? 1
                                                           : 2);
  Require(given.shape.count() == std::ssize(axes), "it needs a scale or a size for each axis");
  n.IgnoreInput(1);  // Only tf_crop_and_resize has a region.
  n.IgnoreInput(2);
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& a = all[axes[i]];
    const double value = given[static_cast<int64_t>(i)], input = static_cast<double>(a.input);
    a.output = Saturated(has_sizes ? value : static_cast<float>(value * input));
    a.scale = has_sizes ? value / input : value;
    Require(a.output > 0, "its result is empty");
    Require(!is_old || a.scale >= 1, "runtimes disagree on shrinking before opset 11");
  }
  return all;
}

// The factor by which the indices repeat each entry, or 0 if they do anything else.
int64_t RepeatsOf(const Integers& indices, int64_t input) {
  const int64_t factor = std::ssize(indices) / input;
  if (factor * input != std::ssize(indices)) return 0;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i / factor) return 0;
  }
  return factor;
}

Values Resize(NodeReader& n) {
  const bool is_old = n.type() == "Upsample" || n.opset() < 11;
  const Resizer resizer(n, is_old);
  Value x = n.OfBlob(n.blob());
  const std::vector<ResizedAxis> axes = ResizedAxes(n, x.shape, is_old);
  const int num_axes = x.shape.num_axes();
  const auto is_kept = [&](int axis) {
    return axes[axis].scale == 1 && resizer.Source(axes[axis], 0) == 0;
  };
  for (const ResizedAxis& a : axes) resizer.Source(a, 0);  // It throws for what is not supported.

  if (num_axes == 4 && n.batch_axis(x) <= 0 && is_kept(0) && is_kept(1) &&
      resizer.is_interp(axes[2]) && resizer.is_interp(axes[3]))
    return n.Give(
        n.draft.Add("Interp", {x.blob}, {{"height", axes[2].output}, {"width", axes[3].output}}));
  Integers factors(std::max(num_axes - 2, 0), 1);
  for (int axis = 0; axis < num_axes; ++axis) {
    if (is_kept(axis)) continue;
    if (!resizer.is_nearest()) {
      x = n.OfBlob(Mapped(n.draft, x.blob, axis, resizer.Matrix(axes[axis])));
      continue;
    }
    const Integers indices = resizer.Nearest(axes[axis]);
    const int64_t factor = RepeatsOf(indices, axes[axis].input);
    if (factor > 0 && axis >= 2 && num_axes <= 5) {
      factors[axis - 2] = factor;
    } else {
      x = n.Selected(x, axis, indices);
    }
  }
  if (std::ranges::count(factors, 1) == std::ssize(factors)) return {x};
  if (std::ranges::count(factors, factors[0]) == std::ssize(factors)) factors.resize(1);
  return n.Give(n.draft.Add("Upsample", {x.blob}, {{"scale", factors}}));
}

}  // namespace

void AddResizeImporters(Importers& importers) {
  importers["Resize"] = importers["Upsample"] = {1, Resize};
}

}  // namespace crema::onnx_import
