#include "runtime/simplify/draft.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/origin.h"
#include "graph/layer_registry.h"
#include "proto/layer.pb.h"
#include "runtime/context.h"

namespace crema::simplify {
namespace {

namespace pb = google::protobuf;

constexpr int64_t kMaxLayers = 20000;                   // As many as a prototxt may have.
constexpr int64_t kMaxWeightValues = int64_t{1} << 29;  // Protobuf's 2 GiB.
constexpr size_t kMaxBlobs = 200000;
// The limit on all weights ever added is higher, because a pass that rewrites them adds them again.
constexpr int64_t kMaxWeightValuesMade = 2 * kMaxWeightValues;

// Returns the layer's block of settings, such as inner_product_param for InnerProduct.
pb::Message& BlockOf(proto::LayerParameter& layer) {
  std::string wanted = (layer.type() == "Deconvolution" ? "Convolution" : layer.type()) + "param";
  for (char& letter : wanted) letter = static_cast<char>(std::tolower(letter));
  const pb::Descriptor& schema = *proto::LayerParameter::descriptor();
  for (int i = 0; i < schema.field_count(); ++i) {
    std::string name = schema.field(i)->name();
    std::erase(name, '_');
    if (name == wanted) return *layer.GetReflection()->MutableMessage(&layer, schema.field(i));
  }
  Fail(layer.type(), " has no block of settings");
}

void SetNumber(pb::Message& block, const pb::FieldDescriptor* field, double value) {
  const pb::Reflection& r = *block.GetReflection();
  switch (field->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return r.SetBool(&block, field, value != 0);
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      RequireField(std::isfinite(static_cast<float>(value)), field->name(), "would be ", value);
      return field->is_repeated() ? r.AddFloat(&block, field, static_cast<float>(value))
                                  : r.SetFloat(&block, field, static_cast<float>(value));
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return r.SetInt32(&block, field, FieldInRange(field->name(), value, INT_MIN, INT_MAX));
    default:
      const auto size = static_cast<uint32_t>(FieldInRange(field->name(), value, 0, INT_MAX));
      return field->is_repeated() ? r.AddUInt32(&block, field, size)
                                  : r.SetUInt32(&block, field, size);
  }
}

void SetField(pb::Message& block, const std::string& path, const Field& given) {
  const size_t dot = path.find('.');
  const pb::FieldDescriptor* field = block.GetDescriptor()->FindFieldByName(path.substr(0, dot));
  Require(field != nullptr, block.GetTypeName(), " has no field ", Quoted(path));
  const pb::Reflection& r = *block.GetReflection();
  if (dot != std::string::npos) {
    SetField(*r.MutableMessage(&block, field), path.substr(dot + 1), given);
  } else if (const auto* sizes = std::get_if<Integers>(&given.value)) {
    for (const int64_t size : *sizes) {
      if (field->cpp_type() == pb::FieldDescriptor::CPPTYPE_INT64) {
        r.AddInt64(&block, field, size);
      } else {
        SetNumber(block, field, static_cast<double>(size));
      }
    }
  } else if (const auto* text = std::get_if<std::string>(&given.value)) {
    if (field->enum_type())
      return r.SetEnum(&block, field, field->enum_type()->FindValueByName(*text));
    r.SetString(&block, field, *text);
  } else if (const auto* whole = std::get_if<int64_t>(&given.value)) {
    SetNumber(block, field, static_cast<double>(*whole));
  } else {
    SetNumber(block, field, std::get<double>(given.value));
  }
}

proto::LayerParameter SettingsOf(const std::string& type, const Fields& fields) {
  proto::LayerParameter settings;
  settings.set_type(type);
  for (const Field& field : fields) SetField(BlockOf(settings), field.name, field);
  return settings;
}

proto::LayerParameter InputSettings(const Shape& shape) {
  proto::LayerParameter settings = SettingsOf("Input", {});
  settings.add_top();
  settings.mutable_input_param()->add_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  return settings;
}

}  // namespace

Array Array::Of(const Shape& shape, std::vector<float> values) {
  return {shape, std::make_shared<const std::vector<float>>(std::move(values))};
}

Array Array::Generate(const Shape& shape, const std::function<double(int64_t)>& value_at) {
  Require(shape.count() < kMaxWeightValues, "weights of shape ", shape,
          " are past protobuf's limit of 2 GiB");
  std::vector<float> values(shape.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(value_at(i));
  return Of(shape, std::move(values));
}

Array Array::Filled(const Shape& shape, double value) {
  return Generate(shape, [=](int64_t) { return value; });
}

Draft::Draft(std::string net_name)
    : name(std::move(net_name)),
      context_(std::make_shared<Context>(Context::Create({.threads = 1}))) {}

int Draft::batch_axis(int blob) const {
  const DraftBlob& b = blobs[blob];
  const int64_t* differs = std::ranges::mismatch(b.shape, b.probe).in1;
  return differs == b.shape.end() ? kNoBatch : static_cast<int>(differs - b.shape.begin());
}

int Draft::AddInput(const std::string& blob_name, const Shape& input_shape) {
  const int top = AddLike({.name = blob_name, .tops = {0}}, InputSettings(input_shape))[0];
  blobs[top].name = blob_name;
  return top;
}

int Draft::Add(const std::string& type, const Blobs& bottoms, const Fields& fields,
               std::vector<Array> weights, Learning learning) {
  return AddLike({layer_name, type, nullptr, bottoms, {0}, std::move(weights), learning},
                 SettingsOf(type, fields))[0];
}

Blobs Draft::AddWithTops(const std::string& type, const Blobs& bottoms, int64_t tops,
                         const Fields& fields) {
  return AddLike({layer_name, type, nullptr, bottoms, Blobs(tops)}, SettingsOf(type, fields));
}

Blobs Draft::AddLike(DraftLayer like, const proto::LayerParameter& settings) {
  Require(std::ssize(layers) < kMaxLayers, "the net is past the limit of ", kMaxLayers, " layers");
  Require(blobs.size() + like.tops.size() <= kMaxBlobs, "the net is past the limit of ", kMaxBlobs,
          " blobs");
  for (const Array& array : like.weights) {
    weight_values_ += array.shape.count();
    Require(weight_values_ < kMaxWeightValuesMade, "the weights are past the limit of 2 GiB");
    Require(std::ranges::all_of(*array.values, [](float value) { return std::isfinite(value); }),
            "its weights are not finite");
  }
  // A layer reads the number of its bottoms and tops from its settings, so add unnamed ones.
  auto own = std::make_shared<proto::LayerParameter>(settings);
  while (own->bottom_size() < std::ssize(like.bottoms)) own->add_bottom();
  while (own->top_size() < std::ssize(like.tops)) own->add_top();
  like.type = own->type();
  like.settings = std::move(own);
  std::iota(like.tops.begin(), like.tops.end(), static_cast<int>(blobs.size()));
  blobs.resize(blobs.size() + like.tops.size());
  Infer(like);
  return layers.emplace_back(std::move(like)).tops;
}

void Draft::Infer(const DraftLayer& layer) {
  const Origin nowhere;
  const LayerConfig config(*layer.settings, /*training=*/false, nowhere, /*warns=*/false,
                           context_.get());
  const std::unique_ptr<Layer> made = LayerRegistry::Create(layer.type, config);
  const auto infer = [&](Shape DraftBlob::*which) {
    std::vector<Shape> bottoms;
    for (const int bottom : layer.bottoms) bottoms.push_back(blobs[bottom].*which);
    const Signature signature = made->Infer(bottoms);
    Require(signature.weights.size() <= layer.weights.size(), "its weights are missing");
    for (size_t i = 0; i < signature.weights.size(); ++i) {
      Require(signature.weights[i].shape == layer.weights[i].shape, "its weights have shape ",
              layer.weights[i].shape, ", but its input needs ", signature.weights[i].shape);
    }
    for (size_t i = 0; i < layer.tops.size(); ++i) {
      Require(signature.tops[i].count() > 0, "a blob of shape ", signature.tops[i], " is empty");
      blobs[layer.tops[i]].*which = signature.tops[i];
    }
  };
  infer(&DraftBlob::shape);
  try {
    infer(&DraftBlob::probe);
  } catch (const Error&) {
    fits_larger_batch_ = false;
    for (const int top : layer.tops) blobs[top].probe = blobs[top].shape;
  }
  if (layer.type != "Input" || shape(layer.tops[0]).num_axes() == 0) return;
  DraftBlob& input = blobs[layer.tops[0]];
  if (!batch_) batch_ = input.shape[0];
  if (input.shape[0] == *batch_) input.probe = input.shape.With(0, 2 * *batch_);
}

void Draft::Rewrite(const std::function<std::optional<Blobs>(const DraftLayer&)>& replace) {
  const int earlier_blobs = static_cast<int>(blobs.size());
  Blobs successor(earlier_blobs);
  std::iota(successor.begin(), successor.end(), 0);
  for (DraftLayer& layer : std::exchange(layers, {})) {
    for (int& bottom : layer.bottoms) bottom = successor[bottom];
    layer_name = layer.name;
    const std::optional<Blobs> results = replace(layer);
    if (!results) {
      layers.push_back(std::move(layer));
      continue;
    }
    for (size_t i = 0; i < layer.tops.size(); ++i) {
      const int top = layer.tops[i], result = (*results)[i];
      Require(shape(result) == shape(top), LayerSubject(layer.name), "its replacement gives ",
              shape(result), " in place of ", shape(top));
      if (result >= earlier_blobs && blobs[result].name.empty())
        blobs[result].name = blobs[top].name;
      successor[top] = result;
    }
  }
  for (Output& output : outputs) output.blob = successor[output.blob];
}

void Draft::DropUnusedLayers() {
  std::vector<bool> is_used(blobs.size());
  for (const Output& output : outputs) is_used[output.blob] = true;
  const auto is_unused = [&](const DraftLayer& layer) {
    return std::ranges::none_of(layer.tops, [&](int top) -> bool { return is_used[top]; });
  };
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (is_unused(*layer)) continue;
    for (const int bottom : layer->bottoms) is_used[bottom] = true;
  }
  std::erase_if(layers, is_unused);
}

std::vector<int> Draft::CountReaders() const {
  std::vector<int> readers(blobs.size());
  for (const Output& output : outputs) ++readers[output.blob];
  for (const DraftLayer& layer : layers) {
    for (const int bottom : layer.bottoms) ++readers[bottom];
  }
  return readers;
}

void Draft::ReshapeInputs(const std::function<Shape(const DraftBlob&)>& choose) {
  batch_.reset();
  fits_larger_batch_ = true;
  for (DraftLayer& layer : layers) {
    if (layer.type == "Input") {
      layer.settings =
          std::make_shared<proto::LayerParameter>(InputSettings(choose(blobs[layer.tops[0]])));
    }
    WithErrorContext("layer " + Quoted(layer.name), [&] { Infer(layer); });
  }
}

bool Draft::HasLayersOf(const Draft& other) const {
  const auto same_array = [](const Array& a, const Array& b) {
    return a.shape == b.shape && (a.values == b.values || *a.values == *b.values);
  };
  const auto same_layer = [&](const DraftLayer& a, const DraftLayer& b) {
    return a.type == b.type && a.bottoms == b.bottoms && a.tops == b.tops &&
           std::ranges::equal(a.weights, b.weights, same_array) &&
           (a.type == "Input" ||
            a.settings->SerializeAsString() == b.settings->SerializeAsString());
  };
  return std::ranges::equal(layers, other.layers, same_layer) &&
         std::ranges::equal(outputs, other.outputs, {}, &Output::blob, &Output::blob);
}

}  // namespace crema::simplify
