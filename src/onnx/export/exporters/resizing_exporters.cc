#include <algorithm>

#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

// Returns the `end` of a Slice that leaves out the last `margin` entries.
int64_t EndWithout(int64_t margin) { return margin == 0 ? INT64_MAX : -margin; }

Names Crop(LayerWriter& w) {
  const proto::CropParameter& s = w.settings().crop_param();
  const int first = w.shape().Axis(s.axis());
  Integers offsets;
  for (int i = 0; i < w.num_axes() - first; ++i)
    offsets.push_back(s.offset().empty() ? 0 : s.offset(i % s.offset_size()));
  if (std::optional<Integers> ends = w.FixedSizes(w.bottom(1), first, w.num_axes())) {
    std::ranges::transform(*ends, offsets, ends->begin(), std::plus{});
    return {w.Sliced(w.bottom(), Range(first, w.num_axes()), offsets, *ends)};
  }
  const Name begins = w.Ints(offsets),
             ends = w.Op("Add", {begins, w.Sizes(w.bottom(1), first, w.num_axes())});
  return {w.Op("Slice", {w.bottom(), begins, ends, w.Ints(Range(first, w.num_axes()))})};
}

Names CropCenter(LayerWriter& w) {
  Integers begins, ends;
  for (const uint32_t margin : w.settings().crop_center_param().crop_size()) {
    begins.push_back(margin);
    ends.push_back(EndWithout(margin));
  }
  return {w.Sliced(w.bottom(), Range(0, w.num_axes()), begins, ends)};
}

Names Interp(LayerWriter& w) {
  const proto::InterpParameter& s = w.settings().interp_param();
  const Name x = s.pad_beg() == 0 && s.pad_end() == 0
                     ? w.bottom()
                     : w.Sliced(w.bottom(), {2, 3}, Integers(2, -s.pad_beg()),
                                Integers(2, EndWithout(-s.pad_end())));
  Name size;
  if (s.use_blob_size()) {
    size = w.Sizes(w.bottom(1), 2, 4);
  } else if (s.has_height() && s.has_width() && s.has_zoom_factor() == s.has_shrink_factor()) {
    size = w.Ints({s.height(), s.width()});
  } else {
    const Name one = w.Ints({1}),
               steps =
                   w.Op("Div", {w.Op("Sub", {w.Sizes(x, 2, 4), one}), w.Ints({s.shrink_factor()})});
    size = w.Op("Add", {w.Op("Mul", {steps, w.Ints({s.zoom_factor()})}), one});
  }
  return {w.Resized(x, "", w.Joined({w.Sizes(x, 0, 2), size}),
                    {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}})};
}

Names Unpool(LayerWriter& w) {
  const proto::UpsampleParameter& s = w.settings().upsample_param();
  const int64_t scale = s.scale().empty() ? 2 : s.scale(0);
  const auto scaled = [&] {
    const Name factors =
        w.Ints(s.has_scale_h() ? Integers{s.scale_h(), s.scale_w()} : Integers{scale});
    return w.Op("Sub", {w.Op("Mul", {w.Sizes(w.bottom(), 2, 4), factors}),
                        w.Ints({s.pad_out_h(), s.pad_out_w()})});
  };
  w.needs_fixed_size = s.has_upsample_h();
  const Name size = s.has_upsample_h() ? w.Ints({s.upsample_h(), s.upsample_w()}) : scaled();
  const auto planes = [&](const Name& x) { return w.Reshaped(x, 4, 2, 4, {-1}); };
  const Name shape = w.Joined({w.Sizes(w.bottom(), 0, 2), size});
  const Name places = w.AsInts(planes(w.bottom(1)));
  const Name y =
      w.Op("ScatterElements",
           {planes(w.Op("ConstantOfShape", {shape})), places, planes(w.bottom())}, {{"axis", 2}});
  return {w.Op("Reshape", {y, shape})};
}

Names Upsample(LayerWriter& w) {
  if (w.bottoms() == 2) return Unpool(w);
  std::vector<float> scales;
  for (const int64_t axis : Range(0, w.num_axes())) {
    const int64_t scale = w.top_shape().sizes()[axis] / w.shape().sizes()[axis];
    scales.push_back(static_cast<float>(scale));
  }
  return {w.Resized(w.bottom(), w.Floats({w.num_axes()}, scales), "",
                    {{"mode", "nearest"},
                     {"coordinate_transformation_mode", "asymmetric"},
                     {"nearest_mode", "floor"}})};
}

}  // namespace

void AddResizingExporters(Exporters& exporters) {
  exporters["Crop"] = Crop;
  exporters["CropCenter"] = CropCenter;
  exporters["Interp"] = Interp;
  exporters["Upsample"] = Upsample;
}

}  // namespace crema::onnx
