#include <algorithm>
#include <cfloat>
#include <cmath>

#include "proto/layer.pb.h"
#include "runtime/simplify/lower_windows.h"
#include "runtime/simplify/operations.h"
#include "runtime/simplify/refusals.h"
#include "runtime/simplify/simplify.h"

namespace crema::simplify {
namespace {

namespace pb = google::protobuf;

// The layer types of BVLC Caffe 1.0 that inference can need. Clip, Swish and round_mode came later.
constexpr std::string_view kBvlcTypes =
    " AbsVal ArgMax BatchNorm BatchReindex Bias BNLL Concat Convolution Crop Deconvolution Dropout"
    " DummyData Eltwise ELU Embed Exp Filter Flatten Im2col InnerProduct Input Log LRN LSTM "
    "LSTMUnit"
    " MVN Parameter Pooling Power PReLU Python Reduction ReLU Reshape RNN Scale Sigmoid Slice "
    "Softmax"
    " Split SPP TanH Threshold Tile ";
constexpr int kFirstOwnField = 1000;  // The schema numbers the fields that BVLC lacks from here.

bool HasDefault(const pb::Message& block, const pb::FieldDescriptor* field) {
  const pb::Reflection& r = *block.GetReflection();
  if (field->is_repeated()) return false;
  if (field->enum_type()) return r.GetEnum(block, field) == field->default_value_enum();
  return field->cpp_type() == pb::FieldDescriptor::CPPTYPE_BOOL &&
         r.GetBool(block, field) == field->default_value_bool();
}

// Drops the fields that BVLC lacks where they change no result, and throws for any other.
void KeepBvlcFields(pb::Message& block) {
  const pb::Reflection& r = *block.GetReflection();
  std::vector<const pb::FieldDescriptor*> given;
  r.ListFields(block, &given);
  for (const pb::FieldDescriptor* field : given) {
    if (field->number() >= kFirstOwnField) {
      Require(HasDefault(block, field) || field->name() == "engine" ||
                  field->name() == "normalize_type",
              "it has ", field->name());
      r.ClearField(&block, field);
    } else if (field->message_type() && !field->is_repeated()) {
      KeepBvlcFields(*r.MutableMessage(&block, field));
    }
  }
}

// min(x, most) = x − relu(x − most), which is exact below the limit.
int AtMost(Draft& draft, int x, double most) {
  const int excess = draft.Add("ReLU", {Power(draft, x, 1, -most)});
  return draft.Add("Eltwise", {x, excess}, {{"coeff", Integers{1, -1}}});
}

int LowerClip(Draft& draft, const DraftLayer& layer) {
  const proto::ClipParameter& s = layer.settings->clip_param();
  int x = layer.bottoms[0];
  if (s.min() == 0) {
    x = draft.Add("ReLU", {x});
  } else if (s.min() > 0) {
    // The next branch's form, x + relu(min − x), would lose a small bound to rounding.
    x = Power(draft, draft.Add("ReLU", {Power(draft, x, 1, -s.min())}), 1, s.min());
  } else if (s.min() > -FLT_MAX) {
    x = draft.Add("Eltwise", {x, draft.Add("ReLU", {Power(draft, x, -1, s.min())})});
  }
  return s.max() < FLT_MAX ? AtMost(draft, x, s.max()) : x;
}

int LowerRelu6(Draft& draft, const DraftLayer& layer) {
  const float slope = layer.settings->relu6_param().negative_slope();
  const Fields fields = slope == 0 ? Fields() : Fields{{"negative_slope", slope}};
  return AtMost(draft, draft.Add("ReLU", layer.bottoms, fields), 6);
}

int LowerSwish(Draft& draft, const DraftLayer& layer) {
  const int x = layer.bottoms[0];
  const int gate = draft.Add("Sigmoid", {Power(draft, x, layer.settings->swish_param().beta(), 0)});
  return Combined(draft, Combination::kProduct, x, gate);
}

int LowerAxpy(Draft& draft, const DraftLayer& layer) {
  const int gate = Grouped(draft, layer.bottoms[0], {1});
  return draft.Add("Eltwise",
                   {draft.Add("Scale", {layer.bottoms[1], gate}, {{"axis", 0}}), layer.bottoms[2]});
}

// Lowers to a BatchNorm and a Scale. Any normalization that FreezeLayers has left uses the batch's
// statistics.
int LowerNormalization(Draft& draft, const DraftLayer& layer) {
  const std::vector<Array>& w = layer.weights;
  const proto::BatchNormParameter& s = layer.settings->batch_norm_param();
  const bool is_bn = layer.type == "BN";
  const Shape channels{w[0].shape.count()};
  const float eps = !is_bn ? s.eps() : w.size() == 4 ? layer.settings->bn_param().eps() : 1e-9f;
  const Array zeros = Array::Filled(channels, 0);
  const int y = draft.Add("BatchNorm", layer.bottoms, {{"use_global_stats", false}, {"eps", eps}},
                          {zeros, zeros, Array::Filled({1}, 0)});
  const Array scale = s.fix_gamma() ? Array::Filled(channels, 1) : w[is_bn ? 0 : 3];
  return draft.Add("Scale", {y}, {{"bias_term", true}},
                   {{channels, scale.values}, {channels, w[is_bn ? 1 : 4].values}}, layer.learning);
}

int LowerNormalize(Draft& draft, const DraftLayer& layer) {
  const proto::NormalizeParameter& s = layer.settings->norm_param();
  const bool is_unit = layer.settings->has_normalize_param();
  const bool is_l1 = layer.settings->normalize_param().normalize_type() == "L1";
  const int x = layer.bottoms[0], num_axes = draft.shape(x).num_axes();
  const int sum =
      Reduced(draft, Reduction::kSum, is_l1 ? draft.Add("AbsVal", {x}) : Power(draft, x, 1, 0, 2),
              Sequence(1, !is_unit && s.across_spatial() ? num_axes - 1 : 1));
  const int y = Combined(draft, Combination::kProduct, x,
                         Power(draft, sum, 1, is_unit ? 1e-6 : s.eps(), is_l1 ? -1 : -0.5));
  if (layer.weights.empty()) return y;
  const Array& scale = layer.weights[0];
  const Shape channels = Shape(Integers(num_axes - 1, 1)).With(0, scale.shape.count());
  return Combined(draft, Combination::kProduct, y, {channels, scale.values}, layer.learning);
}

// Permutes the axes by moving one run of consecutive axes at a time to its place.
int Permuted(Draft& draft, int x, Integers order) {
  Integers present = Sequence(0, draft.shape(x).num_axes());
  for (const int64_t axis : present) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  while (present != order) {
    const auto [first, wanted] = std::ranges::mismatch(present, order);
    const auto middle = std::find(first, present.end(), *wanted);
    const auto last = std::mismatch(middle, present.end(), wanted).first;
    x = Swapped(draft, x, first - present.begin(), middle - present.begin(),
                last - present.begin());
    std::rotate(first, middle, last);
  }
  return x;
}

int LowerPermute(Draft& draft, const DraftLayer& layer) {
  const auto& order = layer.settings->permute_param().order();
  const auto& dim = layer.settings->transpose_param().dim();
  return Permuted(draft, layer.bottoms[0],
                  layer.type == "Permute" ? Integers(order.begin(), order.end())
                                          : Integers(dim.begin(), dim.end()));
}

int LowerShuffle(Draft& draft, const DraftLayer& layer) {
  const int x = layer.bottoms[0], batch = draft.batch_axis(x);
  const Shape shape = draft.shape(x);
  const int64_t groups = layer.settings->shuffle_channel_param().group();
  const Shape split =
      Shape{shape[0], groups, shape[1] / groups}.Append(shape.Slice(2, shape.num_axes()));
  draft.NoteWorkAlong(x, 1);
  const int y = Swapped(draft, Reshaped(draft, x, split, batch > 0 ? batch + 1 : batch), 1, 2, 3);
  return Reshaped(draft, y, shape, batch);
}

int LowerFlip(Draft& draft, const DraftLayer& layer) {
  const proto::FlipParameter& s = layer.settings->flip_param();
  const int x = s.flip_height() ? Reversed(draft, layer.bottoms[0], 2) : layer.bottoms[0];
  return s.flip_width() ? Reversed(draft, x, 3) : x;
}

int LowerReverse(Draft& draft, const DraftLayer& layer) {
  const int x = layer.bottoms[0];
  return Reversed(draft, x, draft.shape(x).Axis(layer.settings->reverse_param().axis()));
}

int LowerCropCenter(Draft& draft, const DraftLayer& layer) {
  const Shape whole = draft.shape(layer.bottoms[0]), kept = draft.shape(layer.tops[0]);
  int x = layer.bottoms[0];
  for (int axis = 0; axis < whole.num_axes(); ++axis) {
    if (kept[axis] < whole[axis])
      x = Narrowed(draft, x, axis, (whole[axis] - kept[axis]) / 2, kept[axis]);
  }
  return x;
}

// Nearest-neighbour upsampling is a depthwise deconvolution with a kernel of ones.
int LowerUpsample(Draft& draft, const DraftLayer& layer) {
  Require(layer.bottoms.size() == 1, "it unpools");
  Require(layer.settings->upsample_param().data_format() == proto::NCHW, "its channels are last");
  const Shape x = draft.shape(layer.bottoms[0]), y = draft.shape(layer.tops[0]);
  Integers factors;
  for (int axis = 2; axis < x.num_axes(); ++axis) factors.push_back(y[axis] / x[axis]);
  const Array ones = Array::Filled(Shape{x[1], 1}.Append(Shape(factors)), 1);
  if (std::ranges::count(factors, factors[0]) == std::ssize(factors)) factors.resize(1);
  return draft.Add("Deconvolution", layer.bottoms,
                   {{"num_output", x[1]},
                    {"group", x[1]},
                    {"bias_term", false},
                    {"kernel_size", factors},
                    {"stride", factors}},
                   {ones});
}

// Bilinear interpolation is a matrix product along the height, and another along the width.
int LowerInterp(Draft& draft, const DraftLayer& layer) {
  const proto::InterpParameter& s = layer.settings->interp_param();
  int x = layer.bottoms[0];
  for (const int axis : {2, 3}) {
    const int64_t inputs = draft.shape(x)[axis], outputs = draft.shape(layer.tops[0])[axis];
    const int64_t used = inputs + s.pad_beg() + s.pad_end(),
                  gaps = std::max<int64_t>(outputs - 1, 1);
    std::vector<float> matrix = ZeroMatrix(outputs, inputs);
    for (int64_t i = 0; i < outputs; ++i) {
      const int64_t place = i * (used - 1), low = i * inputs - s.pad_beg() + place / gaps;
      const float fraction = static_cast<float>(place % gaps) / static_cast<float>(gaps);
      matrix[low] = 1 - fraction;
      if (fraction > 0) matrix[low + 1] = fraction;
    }
    x = Mapped(draft, x, axis, Array::Of({outputs, inputs}, std::move(matrix)));
  }
  return x;
}

Blobs Lower(Draft& draft, const DraftLayer& layer) {
  static const std::map<std::string, int (*)(Draft&, const DraftLayer&)> lowerings = {
      {"Axpy", LowerAxpy},
      {"BN", LowerNormalization},
      {"Clip", LowerClip},
      {"CropCenter", LowerCropCenter},
      {"Flip", LowerFlip},
      {"Interp", LowerInterp},
      {"Normalize", LowerNormalize},
      {"Permute", LowerPermute},
      {"ReLU6", LowerRelu6},
      {"Reverse", LowerReverse},
      {"ShuffleChannel", LowerShuffle},
      {"Swish", LowerSwish},
      {"Transpose", LowerPermute},
      {"Upsample", LowerUpsample}};
  const std::string& type = layer.type;
  if (lowerings.contains(type) && layer.tops.size() == 1) return {lowerings.at(type)(draft, layer)};
  if (type == "BatchNorm" && layer.weights.size() == 5) return {LowerNormalization(draft, layer)};
  if (type == "Pooling") return LowerPooling(draft, layer);
  for (const char* kind : {"Convolution", "ConvolutionDepthwise", "Deconvolution",
                           "DepthwiseConvolution", "SeparableConvolution"}) {
    if (type == kind) return LowerConvolution(draft, layer);
  }
  Require(kBvlcTypes.find(' ' + type + ' ') != std::string_view::npos, "");
  draft.layers.push_back(layer);
  return layer.tops;
}

}  // namespace

void LowerToBvlc(Draft& draft) {
  draft.DropUnusedLayers();
  Refusals refusals;
  draft.Rewrite([&](const DraftLayer& layer) -> std::optional<Blobs> {
    try {
      const size_t first = draft.layers.size();
      Blobs tops = Lower(draft, layer);
      for (size_t i = first; i < draft.layers.size(); ++i) {
        auto settings = std::make_shared<proto::LayerParameter>(*draft.layers[i].settings);
        KeepBvlcFields(*settings);
        draft.layers[i].settings = std::move(settings);
      }
      return tops;
    } catch (const Error& error) {
      refusals.Add(layer.type, "layer " + Quoted(layer.name), error.what());
      return {};
    }
  });
  refusals.RequireNone("--strict: BVLC Caffe has no form of");
}

}  // namespace crema::simplify
