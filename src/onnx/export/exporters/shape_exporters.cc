#include <algorithm>

#include "onnx/export/exporters.h"

namespace crema::onnx {
namespace {

Names Concat(LayerWriter& w) {
  const proto::ConcatParameter& s = w.settings().concat_param();
  return {
      w.Op("Concat", w.all_bottoms(),
           {{"axis", w.shape().Axis(s.has_concat_dim() ? int64_t{s.concat_dim()} : s.axis())}})};
}

Names Slice(LayerWriter& w) {
  const proto::SliceParameter& s = w.settings().slice_param();
  const int axis = w.shape().Axis(s.has_slice_dim() ? int64_t{s.slice_dim()} : s.axis());
  if (s.slice_point().empty()) return w.EqualParts(w.bottom(), axis, w.tops());
  Names parts;
  for (int i = 0; i < w.tops(); ++i) {
    parts.push_back(w.Sliced(w.bottom(), {axis}, {i == 0 ? 0 : s.slice_point(i - 1)},
                             {i + 1 == w.tops() ? INT64_MAX : s.slice_point(i)}));
  }
  return parts;
}

Names Flatten(LayerWriter& w) {
  const proto::FlattenParameter& s = w.settings().flatten_param();
  return {w.Reshaped(w.bottom(), w.num_axes(), w.shape().Axis(s.axis()),
                     w.shape().Axis(s.end_axis()) + 1, {-1})};
}

Names Reshape(LayerWriter& w) {
  const proto::ReshapeParameter& s = w.settings().reshape_param();
  const int first = s.axis() < 0 ? w.num_axes() + s.axis() + 1 : s.axis();
  return {w.Reshaped(w.bottom(), w.num_axes(), first,
                     s.num_axes() < 0 ? w.num_axes() : first + s.num_axes(),
                     {s.shape().dim().begin(), s.shape().dim().end()})};
}

Names Tile(LayerWriter& w) {
  const proto::TileParameter& s = w.settings().tile_param();
  Integers repeats(w.num_axes(), 1);
  repeats[w.shape().Axis(s.axis())] = s.tiles();
  return {w.Op("Tile", {w.bottom(), w.Ints(repeats)})};
}

Names Permuted(LayerWriter& w, const auto& listed) {
  Integers order(listed.begin(), listed.end());
  for (const int64_t axis : Range(0, w.num_axes())) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  return {w.Op("Transpose", {w.bottom()}, {{"perm", order}})};
}

// The number of the bottom's entries along the axes [first, last), if it is the same in every run.
std::optional<int64_t> FixedCount(const LayerWriter& w, int first, int last) {
  return w.FixedSizes(w.bottom(), first, last) ? std::optional(w.shape().count(first, last))
                                               : std::nullopt;
}

Names Reverse(LayerWriter& w) {
  const int axis = w.shape().Axis(w.settings().reverse_param().axis());
  return {w.Reversed(w.bottom(), axis, FixedCount(w, axis, axis + 1))};
}

Names Flip(LayerWriter& w) {
  const proto::FlipParameter& s = w.settings().flip_param();
  const Name x = s.flip_height() ? w.Reversed(w.bottom(), 2, FixedCount(w, 2, 3)) : w.bottom();
  return {s.flip_width() ? w.Reversed(x, 3, FixedCount(w, 3, 4)) : x};
}

Names ShuffleChannel(LayerWriter& w) {
  const int64_t groups = w.settings().shuffle_channel_param().group(), channels = w.shape()[1];
  Integers sources = Range(0, channels);
  for (int64_t& channel : sources)
    channel = channel % groups * (channels / groups) + channel / groups;
  return {w.Op("Gather", {w.bottom(), w.Ints(sources)}, {{"axis", 1}})};
}

// See layers/shape/reorg_layer.cc.
Names Reorg(LayerWriter& w) {
  const bool reverses = w.settings().reorg_param().reverse();
  const int64_t s = w.settings().reorg_param().stride(), q = w.shape()[1] / (s * s);
  const Name size = w.Sizes(w.bottom(), 2, 4);
  const Name split =
      reverses ? w.Joined({w.Ints({0, s, s, q}), size})
               : w.Joined({w.Ints({0, q}), w.Sizes(w.bottom(), 2, 3), w.Ints({s, -1, s})});
  const Name moved =
      w.Op("Transpose", {w.Op("Reshape", {w.bottom(), split})},
           {{"perm", reverses ? Integers{0, 3, 4, 1, 5, 2} : Integers{0, 3, 5, 1, 2, 4}}});
  return {
      w.Op("Reshape", {moved, w.Joined({w.Ints({0, w.top_shape()[1]}),
                                        w.Op(reverses ? "Mul" : "Div", {size, w.Ints({s})})})})};
}

// Returns the top_k largest values along `axis` of x, or their indices. That axis is the bottom's
// axes [first, last), flattened. The later of two equal values comes first, as in Caffe.
Name Largest(LayerWriter& w, const Name& x, int axis, int first, int last, bool gives_indices) {
  const int64_t k = w.settings().argmax_param().top_k();
  if (k == 1 && !gives_indices) return w.Reduced("ReduceMax", x, {axis});
  if (k == 1 && w.opset() >= 12)
    return w.AsFloats(w.Op("ArgMax", {x}, {{"axis", axis}, {"select_last_index", 1}}));
  if (!gives_indices) return w.Ops("TopK", {x, w.Ints({k})}, 2, {{"axis", axis}})[0];
  // TopK puts the earlier of two equal values first, so its input is reversed.
  const std::optional<int64_t> count = FixedCount(w, first, last);
  const Name from_end =
      w.Ops("TopK", {w.Reversed(x, axis, count), w.Ints({k})}, 2, {{"axis", axis}})[1];
  if (count) return w.Affine(w.AsFloats(from_end), -1, static_cast<double>(*count - 1));
  return w.AsFloats(
      w.Op("Sub", {w.Op("Sub", {w.Sizes(x, axis, axis + 1), w.Ints({1})}), from_end}));
}

Names ArgMax(LayerWriter& w) {
  const proto::ArgMaxParameter& s = w.settings().argmax_param();
  if (s.has_axis()) {
    const int axis = w.shape().Axis(s.axis());
    return {Largest(w, w.bottom(), axis, axis, axis + 1, !s.out_max_val())};
  }
  const Name x = w.Reshaped(w.bottom(), w.num_axes(), 1, w.num_axes(),
                            {1, FixedCount(w, 1, w.num_axes()).value_or(-1)});
  Name y = Largest(w, x, 2, 1, w.num_axes(), true);
  if (s.out_max_val())
    y = w.Op("Concat", {y, Largest(w, x, 2, 1, w.num_axes(), false)}, {{"axis", 1}});
  return {w.Reshaped(y, 3, 3, 3, Integers(w.top_shape().num_axes() - 3, 1))};
}

}  // namespace

void AddShapeExporters(Exporters& exporters) {
  exporters["ArgMax"] = ArgMax;
  exporters["Concat"] = Concat;
  exporters["Flip"] = Flip;
  exporters["Flatten"] = Flatten;
  exporters["Permute"] = [](LayerWriter& w) {
    return Permuted(w, w.settings().permute_param().order());
  };
  exporters["Reorg"] = Reorg;
  exporters["Reshape"] = Reshape;
  exporters["Reverse"] = Reverse;
  exporters["ShuffleChannel"] = ShuffleChannel;
  exporters["Silence"] = [](LayerWriter&) { return Names(); };
  exporters["Slice"] = Slice;
  exporters["Split"] = [](LayerWriter& w) { return Names(w.tops(), w.bottom()); };
  exporters["Tile"] = Tile;
  exporters["Transpose"] = [](LayerWriter& w) {
    return Permuted(w, w.settings().transpose_param().dim());
  };
}

}  // namespace crema::onnx
