// The layers of the R-CNN family. A region is a row of (image, left, top, right, bottom).
#include <cmath>

#include "onnx/export/exporters.h"
#include "onnx/export/exporters/boxes.h"

namespace crema::onnx {
namespace {

// The width and height of each anchor, one after another.
std::vector<float> AnchorSides(const proto::ProposalParameter& s) {
  const auto base = static_cast<float>(s.base_size());
  std::vector<float> sides;
  for (const float ratio : s.ratio()) {
    const float width = std::round(std::sqrt(base * base / ratio)),
                height = std::round(width * ratio);
    for (const float scale : s.scale()) sides.insert(sides.end(), {width * scale, height * scale});
  }
  return sides;
}

// (cells·anchors, 4): each anchor at each cell, moved and stretched by its offsets.
Name MovedAnchors(LayerWriter& w, int64_t anchors) {
  const proto::ProposalParameter& s = w.settings().proposal_param();
  const Name sides = w.Floats({anchors, 2}, AnchorSides(s));
  const Name d = w.Reshaped(w.Transposed(w.bottom(1), {0, 2, 3, 1}), {-1, anchors, 4});
  const Name cells =
      w.Affine(w.Cells(w.Sizes(w.bottom(1), 2, 4)), s.feat_stride(), s.base_size() / 2.0);
  const Name centres = w.Add(w.Unsqueezed(cells, 1), w.Mul(Columns(w, d, 0, 2), sides));
  return w.Reshaped(CentredBoxes(w, centres, w.Mul(sides, w.Op("Exp", {Columns(w, d, 2, 4)}))),
                    {-1, 4});
}

// See layers/detection/proposal_layer.cc.
Names Proposal(LayerWriter& w) {
  const proto::ProposalParameter& s = w.settings().proposal_param();
  RequireForm(s.nms_thresh() >= 0, "a negative nms_thresh");
  w.needs_fixed_batch = true;
  const int64_t anchors = w.shape()[1] / 2;
  const auto of_image = [&](const Integers& entries) {
    return w.Op("Gather", {w.Reshaped(w.bottom(2), {-1}), w.Ints(entries)});
  };
  const Name limits = w.Affine(of_image({1, 0, 1, 0}), 1, -1);
  const Name boxes = w.Op("Relu", {w.Op("Min", {MovedAnchors(w, anchors), limits})});

  // A box that is too small stays, with a score of 0.
  const Name sizes = w.Affine(w.Sub(Columns(w, boxes, 2, 4), Columns(w, boxes, 0, 2)), 1, 1);
  const Name least = w.Affine(of_image({w.shape(2).count() > 3 ? 3 : 2, 2}), s.min_size(), 0);
  const Name is_short = w.Op("Less", {sizes, least});
  const Name given = w.Reshaped(
      w.Transposed(w.Sliced(w.bottom(0), {1}, {anchors}, {2 * anchors}), {0, 2, 3, 1}), {-1});
  const Name scores =
      w.Op("Where",
           {w.Op("Or", {w.Picked(is_short, 1, 0), w.Picked(is_short, 1, 1)}), w.Float(0), given});

  const Name count = w.Sizes(scores, 0, 1), most = w.Ints({s.pre_nms_topn()});
  const Names best =
      w.Ops("TopK", {scores, w.Op("Where", {w.Op("Less", {count, most}), count, most})}, 2);
  const Name candidates = w.Op("Gather", {boxes, best[1]});
  const Name places = Survivors(w, w.Unsqueezed(candidates, 0), w.Unsqueezed(best[0], 0),
                                {.overlap = s.nms_thresh(), .most = s.post_nms_topn(), .pixel = 1});
  Names tops = {w.Op("Pad", {w.Op("Gather", {candidates, places}), w.Ints({0, 1, 0, 0})})};
  if (w.tops() == 2) tops.push_back(w.Op("Gather", {best[0], places}));
  return tops;
}

// Returns the second bottom as (regions, 5).
Name Regions(LayerWriter& w) {
  RequireForm(w.shape(1).count(1) == 5, "a region of other than five values");
  return w.Op("Flatten", {w.bottom(1)});
}

Names RoiPooling(LayerWriter& w) {
  const proto::ROIPoolingParameter& s = w.settings().roi_pooling_param();
  return {w.Op("MaxRoiPool", {w.bottom(0), Regions(w)},
               {{"pooled_shape", Integers{s.pooled_h(), s.pooled_w()}},
                {"spatial_scale", s.spatial_scale()}})};
}

// (bins, pixels, regions): 1 where a pixel along one axis is in a region's bin, and else 0. `low`
// and `high` are the regions' edges along that axis.
Name BinMasks(LayerWriter& w, const Name& low, const Name& high, const Name& pixels) {
  const proto::PSROIPoolingParameter& s = w.settings().psroi_pooling_param();
  // ONNX's Round takes halves to the even neighbour, but Caffe takes them away from zero.
  const auto rounded = [&](const Name& x) {
    return w.Mul(w.Op("Sign", {x}), w.Op("Floor", {w.Affine(w.Op("Abs", {x}), 1, 0.5)}));
  };
  const Name start = w.Affine(rounded(low), s.spatial_scale(), 0),
             end = w.Affine(w.Affine(rounded(high), 1, 1), s.spatial_scale(), 0);
  const Name size = w.Div(w.Op("Max", {w.Sub(end, start), w.Float(0.1)}), w.Float(s.group_size()));
  const auto edges = [&](int first) {
    const Integers bins = Range(first, first + s.group_size());
    return w.Add(w.Mul(w.Floats({s.group_size(), 1, 1}, {bins.begin(), bins.end()}), size), start);
  };
  const Name at = w.Unsqueezed(w.AsFloats(w.Counting(pixels)), 1);
  const Name is_before = w.Op("Less", {at, w.Op("Floor", {edges(0)})});
  return w.AsFloats(
      w.Op("And", {w.Op("Not", {is_before}), w.Op("Less", {at, w.Op("Ceil", {edges(1)})})}));
}

// A bin's sum is rowsᵀ·x·columns, where `rows` and `columns` are the bin's masks. The images are
// stacked vertically, so that the mask of the rows also selects the image.
Names PositionSensitivePooling(LayerWriter& w) {
  const int64_t bins = w.top_shape()[2], outputs = w.top_shape()[1];
  const Name x = w.bottom(0), regions = Regions(w), width = w.Sizes(x, 3, 4);
  const auto field = [&](int index) { return w.Picked(regions, 1, index); };
  const Name images = w.Reshaped(w.Counting(w.Sizes(x, 0, 1)), {-1, 1, 1});
  const Name in_image = w.AsFloats(w.Op("Equal", {images, w.AsInts(field(0))}));
  const Name in_rows = w.Unsqueezed(BinMasks(w, field(2), field(4), w.Sizes(x, 2, 3)), 1);

  // All have the axes (bin across, bin down, output, pixel, pixel or region).
  const Name rows = w.Op("Reshape", {w.Mul(in_rows, in_image),
                                     w.Joined({w.Ints({1, bins, 1, -1}), w.Sizes(regions, 0, 1)})});
  const Name columns = w.Unsqueezed(w.Unsqueezed(BinMasks(w, field(1), field(3), width), 1), 1);
  const Name planes =
      w.Op("Reshape", {w.Transposed(w.Reshaped(x, {0, outputs, bins, bins, -1}), {3, 2, 1, 0, 4}),
                       w.Joined({w.Ints({0, 0, 0, -1}), width})});
  const auto sum = [&](const Name& terms) { return w.Reduced("ReduceSum", terms, {3}, false); };
  const Name areas = w.Op("Max", {w.Mul(sum(rows), sum(columns)), w.Float(1)});
  const Name means = w.Div(sum(w.Mul(w.Op("MatMul", {planes, columns}), rows)), areas);
  return {w.Transposed(means, {3, 2, 1, 0})};
}

}  // namespace

void AddRegionExporters(Exporters& exporters) {
  exporters["Proposal"] = Proposal;
  exporters["PSROIPooling"] = PositionSensitivePooling;
  exporters["ROIPooling"] = RoiPooling;
}

}  // namespace crema::onnx
