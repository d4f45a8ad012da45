#include <algorithm>

#include "onnx/import/node_reader.h"

namespace crema::onnx_import {
namespace {

constexpr int64_t kMaxWindowSetting = 1 << 20;

// A node's window, with a value for each spatial axis in each list.
struct Sliding {
  Sliding(NodeReader& n, const Shape& images, const Integers& filter)
      : sides(images.begin() + 2, images.end()),
        axes(std::ssize(sides)),
        auto_pad(n.String("auto_pad", "NOTSET")) {
    const auto read = [&](const char* name, int64_t count, int64_t least,
                          const Integers& otherwise) {
      Integers sizes = n.Ints(name, otherwise);
      Require(std::ssize(sizes) == count, name, " has ", sizes.size(), " values, and needs ",
              count);
      for (const int64_t size : sizes) FieldInRange(name, size, least, kMaxWindowSetting);
      return sizes;
    };
    kernel = read("kernel_shape", axes, 1, filter);
    stride = read("strides", axes, 1, Integers(axes, 1));
    dilation = read("dilations", axes, 1, Integers(axes, 1));
    const Integers pads = read("pads", 2 * axes, 0, Integers(2 * axes));
    before.assign(pads.begin(), pads.begin() + axes);
    after.assign(pads.begin() + axes, pads.end());
    Require(is_same() || auto_pad == "NOTSET" || auto_pad == "VALID", "auto_pad is ",
            Quoted(auto_pad));
    Require(auto_pad == "NOTSET" || !is_padded(), "it has both pads and auto_pad");
  }

  bool is_same() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }
  bool is_padded() const { return before != Integers(axes) || after != before; }
  int64_t span(int i) const { return (kernel[i] - 1) * dilation[i] + 1; }
  // How far the window can move along the padded side.
  int64_t slack(int i) const { return sides[i] + before[i] + after[i] - span(i); }

  // Splits axis i's `total` padding between its ends. An odd element goes at the end only under
  // SAME_UPPER.
  void Share(int i, int64_t total) {
    const int64_t half = total >> 1;
    before[i] = auto_pad == "SAME_UPPER" ? half : total - half;
    after[i] = total - before[i];
  }
  // Pads for ⌈side / stride⌉ outputs, if auto_pad asks for that.
  void PadToSame() {
    for (int i = 0; is_same() && i < axes; ++i) {
      const int64_t needed = (DivideUp(sides[i], stride[i]) - 1) * stride[i] + span(i);
      Share(i, std::max<int64_t>(needed - sides[i], 0));
    }
  }

  // Adds the window's settings to `fields`. It leaves out the defaults, and gives one value where
  // all axes agree.
  void AddTo(Fields& fields) const {
    const auto add = [&](const char* name, const Integers& sizes) {
      const bool is_uniform = sizes == Integers(axes, sizes[0]);
      fields.push_back({name, is_uniform ? Integers{sizes[0]} : sizes});
    };
    add("kernel_size", kernel);
    if (stride != Integers(axes, 1)) add("stride", stride);
    if (dilation != Integers(axes, 1)) add("dilation", dilation);
    if (before != Integers(axes)) add("pad", before);
    if (after != before) add("pad_end", after);
  }

  Integers sides;
  int64_t axes;
  std::string auto_pad;
  Integers kernel, stride, dilation, before, after;
};

Integers KernelOf(const Array& filter, const Shape& images) {
  Require(filter.shape.num_axes() == images.num_axes(), "its weights of shape ", filter.shape,
          " do not fit its input of ", images);
  return {filter.shape.begin() + 2, filter.shape.end()};
}

int AddConvolution(NodeReader& n, const char* type, int x, const Sliding& window, int64_t outputs,
                   bool has_bias) {
  Fields fields = {{"num_output", outputs}, {"weight_filler.type", "msra"}};
  window.AddTo(fields);
  if (n.Int("group", 1) != 1) fields.push_back({"group", n.Int("group", 1)});
  std::vector<Array> weights = {n.array(1)};
  if (has_bias) {
    weights.push_back(n.array(2));
  } else {
    fields.push_back({"bias_term", false});
  }
  return n.draft.Add(type, {x}, fields, weights, Learning::kLearned);
}

// Models from TensorFlow pad in a separate Pad node. This folds such zero padding into the window,
// and returns the blob from before the Pad.
std::optional<int> TakePadding(NodeReader& n, Sliding& window) {
  const Operator* pad = n.source(0, "Pad");
  if (!pad || pad->inputs.size() < 2 || pad->inputs.size() > 3) return {};
  const auto mode = pad->attributes.find("mode");
  if (mode != pad->attributes.end() && std::get<std::string>(mode->second) != "constant") return {};
  if (pad->attributes.contains("value") || pad->inputs[1].empty()) return {};
  if (pad->inputs.size() == 3 && !pad->inputs[2].empty() && n.Find(pad->inputs[2])[0] != 0)
    return {};
  const Value& x = n.Find(pad->inputs[0]);
  const Integers pads = IntegersOf(n.Find(pad->inputs[1]));
  if (x.is_constant() || std::ranges::min(pads) < 0 ||
      x.shape.Slice(0, 2) != n.input().shape.Slice(0, 2))
    return {};
  for (int i = 0; i < window.axes; ++i) {
    window.before[i] += pads[2 + i];
    window.after[i] += pads[window.axes + 4 + i];
  }
  return x.blob;
}

Values Conv(NodeReader& n) {
  int x = n.images();
  const Array filter = n.array(1);
  Sliding window(n, n.draft.shape(x), KernelOf(filter, n.draft.shape(x)));
  window.PadToSame();
  for (int i = 0; i < window.axes; ++i)
    Require(window.slack(i) >= 0, "its kernel is larger than its input");
  x = TakePadding(n, window).value_or(x);
  return n.Give(AddConvolution(n, "Convolution", x, window, filter.shape[0], n.has_input(2)));
}

Values ConvTranspose(NodeReader& n) {
  const int x = n.images();
  const Array filter = n.array(1);
  Sliding window(n, n.draft.shape(x), KernelOf(filter, n.draft.shape(x)));
  const Integers extra = n.Ints("output_padding", Integers(window.axes)),
                 wanted = n.Ints("output_shape");
  Require(std::ssize(extra) == window.axes && (wanted.empty() || wanted.size() == extra.size()),
          "it needs an output size for each spatial axis");
  // A negative pad gives outputs that no input reaches. They hold only the bias.
  Integers zeros_before(2), zeros_after(2);
  for (int i = 0; i < window.axes; ++i) {
    const int64_t whole = (window.sides[i] - 1) * window.stride[i] + window.span(i) + extra[i];
    if (!wanted.empty() || window.is_same()) {
      const int64_t total =
          whole - (wanted.empty() ? window.sides[i] * window.stride[i] : wanted[i]);
      window.Share(i, std::max<int64_t>(total, 0));
      window.after[i] += std::min<int64_t>(total, 0);
      Require(total >= 0 || !window.is_same(),
              "runtimes disagree on a stride past the kernel under auto_pad");
    }
    window.after[i] -= extra[i];
    zeros_after.push_back(std::max<int64_t>(-window.after[i], 0));
    window.after[i] += zeros_after.back();
  }
  zeros_before.resize(zeros_after.size());
  const bool grows = zeros_after != zeros_before;
  const int64_t outputs =
      filter.shape[1] * FieldInRange("group", n.Int("group", 1), 1, kMaxWindowSetting);
  const int y = AddConvolution(n, "Deconvolution", x, window, outputs, n.has_input(2) && !grows);
  const int padded = Padded(n, n.OfBlob(y), zeros_before, zeros_after, "constant").blob;
  return n.Give(grows && n.has_input(2)
                    ? n.draft.Add("Bias", {padded}, {}, {n.array(2)}, Learning::kLearned)
                    : padded);
}

// ONNX rounds the number of windows down, or with ceil_mode up, and then drops a last one that
// begins past the image. Caffe drops that one only if there is padding.
Values Pool(NodeReader& n) {
  const int x = n.images();
  const bool averages = n.type() == "AveragePool", rounds_up = n.Int("ceil_mode", 0) != 0;
  const bool counts_pads = averages && n.Int("count_include_pad", 0) != 0;
  n.Ignore("storage_order");  // Of the indices, which are not supported.
  Sliding window(n, n.draft.shape(x), {});
  window.PadToSame();
  Shape wanted = n.draft.shape(x);
  const bool rounds_down = !rounds_up || window.is_same();
  for (int i = 0; i < window.axes; ++i) {
    const int64_t stride = window.stride[i],
                  reach = window.slack(i) + (rounds_down ? 0 : stride - 1);
    Require(reach >= 0, "its kernel is larger than its input");
    const bool drops =
        !rounds_down && reach / stride * stride >= window.sides[i] + window.before[i];
    // ONNX's reference counts a last window's overhang as padding in an average's divisor. ONNX
    // Runtime does not, and nor does PyTorch, which these files come from. PyTorch has no dilated
    // average, so nothing decides that case.
    const bool overhangs = !rounds_down && !drops && window.slack(i) % stride != 0;
    Require(!overhangs || !counts_pads || window.dilation[i] == 1,
            "runtimes disagree on the divisor of a dilated window that passes the padding");
    wanted = wanted.With(2 + i, reach / stride + (drops ? 0 : 1));
  }
  Require(!rounds_up || window.auto_pad != "VALID",
          "runtimes disagree on ceil_mode under auto_pad");

  Fields fields = {{"pool", averages ? "AVE" : "MAX"}};
  window.AddTo(fields);
  if (rounds_down) fields.push_back({"round_mode", "FLOOR"});
  if (averages && !counts_pads && window.is_padded()) fields.push_back({"avg_include_pad", false});
  Value y = n.OfBlob(n.draft.Add("Pooling", {x}, fields));
  for (int axis = 2; axis < wanted.num_axes(); ++axis) y = n.Narrowed(y, axis, 0, wanted[axis]);
  return {y};
}

Values GlobalPool(NodeReader& n) {
  const int x = n.images();
  const Reduction how = n.type() == "GlobalMaxPool" ? Reduction::kMax : Reduction::kMean;
  return n.Give(Reduced(n.draft, how, x, Sequence(2, n.draft.shape(x).num_axes() - 2)));
}

}  // namespace

void AddWindowImporters(Importers& importers) {
  importers["AveragePool"] = importers["MaxPool"] = {1, Pool};
  importers["Conv"] = {1, Conv};
  importers["ConvTranspose"] = {1, ConvTranspose};
  importers["GlobalAveragePool"] = importers["GlobalMaxPool"] = {1, GlobalPool};
}

}  // namespace crema::onnx_import
