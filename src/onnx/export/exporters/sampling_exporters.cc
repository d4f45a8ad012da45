// The layers that sample their images at places that the net computes. A place is (x, y), in
// pixels.
#include <array>
#include <cmath>

#include "layers/vision/window_settings.h"
#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

// Turns a `size` of (height, width) into (width, height), as floats.
Name Extent(LayerWriter& w, const Name& size) { return w.AsFloats(w.Reversed(size, 0, 2)); }

// Samples `images`, which have the first bottom's height and width, bilinearly at `places` (N, A,
// B, 2), and returns (N, C, A, B). With a `fill`, a place outside [0, size) gives that value.
// Otherwise the image is padded with zeros.
Name Sampled(LayerWriter& w, const Name& images, const Name& places, std::optional<float> fill) {
  w.RequireOpset(16);
  const Name extent = Extent(w, w.Sizes(w.bottom(), 2, 4));
  const Name grid = w.Affine(w.Div(w.Affine(places, 2, 1), extent), 1, -1);
  if (!fill) return w.Op("GridSample", {images, grid});
  const Name fits =
      w.Op("And", {w.Op("GreaterOrEqual", {places, w.Float(0)}), w.Op("Less", {places, extent})});
  const Name is_inside = w.Op("And", {w.Picked(fits, 3, 0), w.Picked(fits, 3, 1)});
  return w.Op("Where",
              {w.Unsqueezed(is_inside, 1),
               w.Op("GridSample", {images, grid}, {{"padding_mode", "border"}}), w.Float(*fill)});
}

Names FlowWarp(LayerWriter& w) {
  const bool has_zeros =
      w.settings().flow_warp_param().fill_value() == proto::FlowWarpParameter::ZERO;
  const Name size = w.Sizes(w.bottom(), 2, 4);
  const Name pixels = w.Op("Reshape", {w.Cells(size), w.Joined({size, w.Ints({2})})});
  const Name places = w.Add(w.Transposed(w.bottom(1), {0, 2, 3, 1}), pixels);
  return {Sampled(w, w.bottom(), places, has_zeros ? 0 : NAN)};
}

// (N, 6): each image's affine map, from the settings and the second bottom.
Name Thetas(LayerWriter& w) {
  const proto::SpatialTransformerParameter& s = w.settings().st_param();
  const std::array values = {s.theta_1_1(), s.theta_1_2(), s.theta_1_3(),
                             s.theta_2_1(), s.theta_2_2(), s.theta_2_3()};
  const std::array is_given = {s.has_theta_1_1(), s.has_theta_1_2(), s.has_theta_1_3(),
                               s.has_theta_2_1(), s.has_theta_2_2(), s.has_theta_2_3()};
  std::vector<float> given(6), spread;  // A row of `spread` puts one learned entry in its place.
  for (size_t i = 0; i < given.size(); ++i) {
    if (is_given[i]) {
      given[i] = static_cast<float>(values[i]);
    } else {
      spread.resize(spread.size() + 6);
      spread[spread.size() - 6 + i] = 1;
    }
  }
  if (spread.empty()) {
    return w.Op("Expand",
                {w.Floats({6}, given), w.Joined({w.Sizes(w.bottom(), 0, 1), w.Ints({6})})});
  }
  return w.Op("Gemm", {w.Op("Flatten", {w.bottom(1)}),
                       w.Floats({std::ssize(spread) / 6, 6}, spread), w.Floats({6}, given)});
}

// See layers/sampling/affine_grid_kernel.h. Its coordinates are (row, column), so θ is reordered
// here for (x, y).
Names SpatialTransformer(LayerWriter& w) {
  const proto::SpatialTransformerParameter& s = w.settings().st_param();
  const Name size =
      w.Joined({s.has_output_h() ? w.Ints({s.output_h()}) : w.Sizes(w.bottom(), 2, 3),
                s.has_output_w() ? w.Ints({s.output_w()}) : w.Sizes(w.bottom(), 3, 4)});
  const Name grid = w.Op("Pad", {w.Affine(w.Div(w.Cells(size), Extent(w, size)), 2, -1),
                                 w.Ints({0, 0, 0, 1}), w.Float(1)});
  const Name maps =
      w.Reshaped(w.Op("Gather", {Thetas(w), w.Ints({4, 1, 3, 0, 5, 2})}, {{"axis", 1}}), {0, 3, 2});
  const Name places =
      w.Mul(w.Affine(w.Op("MatMul", {grid, maps}), 0.5, 0.5), Extent(w, w.Sizes(w.bottom(), 2, 4)));
  return {Sampled(w, w.bottom(),
                  w.Op("Reshape", {places, w.Joined({w.Ints({0}), size, w.Ints({2})})}), {})};
}

// Samples each tap into a channel of its own, and then applies the filters by a 1×1 convolution.
// ONNX's DeformConv is not used, because it treats the image's border differently.
Names DeformableConvolution(LayerWriter& w) {
  const proto::DeformableConvolutionParameter& s = w.settings().deformable_convolution_param();
  proto::ConvolutionParameter plain;  // The two messages give their shared fields the same numbers.
  plain.ParseFromString(s.SerializeAsString());
  const Window window = WindowSettings::From(plain).Over(w.shape().Slice(2, 4), Rounding::kDown);
  const WindowAxis &rows = window.height, &columns = window.width;
  const int64_t taps = window.taps(), channels = w.shape()[1];
  std::vector<float> first_places;
  for (int tap = 0; tap < taps; ++tap) {
    first_places.push_back(static_cast<float>(columns.Source(0, tap % columns.kernel)));
    first_places.push_back(static_cast<float>(rows.Source(0, tap / columns.kernel)));
  }
  const Name size = w.Sizes(w.bottom(1), 2, 4);
  const Name strides = w.AsFloats(w.Ints({columns.stride, rows.stride}));
  const Name unmoved = w.Add(w.Mul(w.Cells(size), strides), w.Floats({taps, 1, 2}, first_places));

  // Each deformable group of each image is sampled as an image of its own.
  const Name groups = w.Mul(w.Sizes(w.bottom(), 0, 1), w.Ints({s.deformable_group()}));
  const Name images = w.Op("Reshape", {w.bottom(), w.Joined({groups, w.Ints({-1, 0, 0})})});
  const Name offsets = w.Op("Reshape", {w.bottom(1), w.Joined({groups, w.Ints({taps, 2, -1})})});
  const Name places = w.Add(unmoved, w.Reversed(w.Transposed(offsets, {0, 1, 3, 2}), 3, 2));
  const Shape& filter = w.weight_shape(0);
  Names inputs = {w.Op("Reshape", {Sampled(w, images, places, 0),
                                   w.Joined({w.Ints({-1, channels * taps}), size})}),
                  w.Weight(0, {filter[0], filter.count(1), 1, 1})};
  if (s.bias_term()) inputs.push_back(w.Weight(1));
  return {w.Op("Conv", inputs, {{"group", int64_t{s.group()}}})};
}

// For each displacement, takes the mean of a·b or |a - b| over the channels. An average pooling
// then takes the mean over each patch.
Names Correlation(LayerWriter& w) {
  const proto::CorrelationParameter& s = w.settings().correlation_param();
  constexpr int64_t kMostMoves = 41 * 41;
  RequireForm(w.top_shape()[1] <= kMostMoves, "a search of over 20 steps each way");
  const int64_t pad = s.pad(), margin = s.max_displacement(), step = s.stride_2();
  const Name pads = w.Ints({0, 0, pad, pad, 0, 0, pad, pad});
  const auto moved = [&](const Name& x, int64_t down, int64_t across) {
    const auto end = [&](int64_t move) { return move == margin ? INT64_MAX : move - margin; };
    return w.Sliced(x, {2, 3}, {margin + down, margin + across}, {end(down), end(across)});
  };
  const Name a = moved(w.Op("Pad", {w.bottom(0), pads}), 0, 0),
             padded = w.Op("Pad", {w.bottom(1), pads});
  const Integers steps = Range(-(margin / step), margin / step + 1);
  Names maps;
  for (const int64_t down : steps) {
    for (const int64_t across : steps) {
      const Name b = moved(padded, down * step, across * step);
      const Name terms =
          s.correlation_type() == s.SUBTRACT ? w.Op("Abs", {w.Sub(a, b)}) : w.Mul(a, b);
      maps.push_back(w.Reduced("ReduceMean", terms, {1}));
    }
  }
  return {w.Op(
      "AveragePool", {w.Joined(maps, 1)},
      {{"kernel_shape", Integers(2, s.kernel_size())}, {"strides", Integers(2, s.stride_1())}})};
}

}  // namespace

void AddSamplingExporters(Exporters& exporters) {
  exporters["Correlation"] = Correlation;
  exporters["DeformableConvolution"] = DeformableConvolution;
  exporters["FlowWarp"] = FlowWarp;
  exporters["SpatialTransformer"] = SpatialTransformer;
}

}  // namespace crema::onnx
