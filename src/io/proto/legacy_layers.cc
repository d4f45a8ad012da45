#include "io/proto/legacy_layers.h"

#include <glog/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <map>

#include "proto/net.pb.h"

namespace crema {
namespace {

namespace pb = google::protobuf;
using V0 = proto::V0LayerParameter;
using V1 = proto::V1LayerParameter;

// Layer type names, indexed by the values of V1's enum.
constexpr std::array kV1Types = {"",
                                 "Accuracy",
                                 "BNLL",
                                 "Concat",
                                 "Convolution",
                                 "Data",
                                 "Dropout",
                                 "EuclideanLoss",
                                 "Flatten",
                                 "HDF5Data",
                                 "HDF5Output",
                                 "Im2col",
                                 "ImageData",
                                 "InfogainLoss",
                                 "InnerProduct",
                                 "LRN",
                                 "MultinomialLogisticLoss",
                                 "Pooling",
                                 "ReLU",
                                 "Sigmoid",
                                 "Softmax",
                                 "SoftmaxWithLoss",
                                 "Split",
                                 "TanH",
                                 "WindowData",
                                 "Eltwise",
                                 "Power",
                                 "SigmoidCrossEntropyLoss",
                                 "HingeLoss",
                                 "MemoryData",
                                 "ArgMax",
                                 "Threshold",
                                 "DummyData",
                                 "Slice",
                                 "MVN",
                                 "AbsVal",
                                 "Silence",
                                 "ContrastiveLoss",
                                 "Exp",
                                 "Deconvolution"};
static_assert(kV1Types.size() == V1::DECONVOLUTION + 1);
constexpr std::array kForksV1Types = {"Convolution3D", "Pooling3D", "VideoData",
                                      "ImageSegData",  "Interp",    "SegAccuracy"};
static_assert(V1::CONVOLUTION3D + kForksV1Types.size() == V1::LayerType_ARRAYSIZE);

const char* TypeName(V1::LayerType type) {
  return type < V1::CONVOLUTION3D ? kV1Types[type] : kForksV1Types[type - V1::CONVOLUTION3D];
}

struct V0Type {
  V1::LayerType type;
  std::string block;  // The parameter block that receives its settings.
};

const V0Type& FindV0Type(const std::string& name) {
  static const std::map<std::string, V0Type> types = {
      {"accuracy", {V1::ACCURACY}},
      {"bnll", {V1::BNLL}},
      {"concat", {V1::CONCAT, "concat_param"}},
      {"conv", {V1::CONVOLUTION, "convolution_param"}},
      {"data", {V1::DATA, "data_param"}},
      {"dropout", {V1::DROPOUT, "dropout_param"}},
      {"euclidean_loss", {V1::EUCLIDEAN_LOSS}},
      {"flatten", {V1::FLATTEN}},
      {"hdf5_data", {V1::HDF5_DATA, "hdf5_data_param"}},
      {"hdf5_output", {V1::HDF5_OUTPUT}},
      {"im2col", {V1::IM2COL, "convolution_param"}},
      {"images", {V1::IMAGE_DATA, "image_data_param"}},
      {"infogain_loss", {V1::INFOGAIN_LOSS, "infogain_loss_param"}},
      {"innerproduct", {V1::INNER_PRODUCT, "inner_product_param"}},
      {"lrn", {V1::LRN, "lrn_param"}},
      {"multinomial_logistic_loss", {V1::MULTINOMIAL_LOGISTIC_LOSS}},
      {"pool", {V1::POOLING, "pooling_param"}},
      {"relu", {V1::RELU}},
      {"sigmoid", {V1::SIGMOID}},
      {"softmax", {V1::SOFTMAX}},
      {"softmax_loss", {V1::SOFTMAX_LOSS}},
      {"split", {V1::SPLIT}},
      {"tanh", {V1::TANH}},
      {"window_data", {V1::WINDOW_DATA, "window_data_param"}}};
  const auto found = types.find(name);
  RequireField(found != types.end(), "type", Quoted(name), " is unknown");
  return found->second;
}

std::string NewFieldName(const std::string& old) {
  static const std::map<std::string, std::string> renamed = {
      {"batchsize", "batch_size"},   {"biasterm", "bias_term"}, {"cropsize", "crop_size"},
      {"kernelsize", "kernel_size"}, {"meanfile", "mean_file"}, {"shuffle_images", "shuffle"}};
  if (renamed.contains(old)) return renamed.at(old);
  return old.starts_with("det_") ? old.substr(4) : old;
}

std::vector<const pb::FieldDescriptor*> GivenFields(const pb::Message& message) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Copies a V0 field into a V1 parameter block, and returns false if it does not fit. The value goes
// through text, because the two fields may differ in type, or in whether they repeat.
bool CopySetting(const V0& from, const pb::FieldDescriptor& field, const std::string& block,
                 V1& to) {
  const pb::FieldDescriptor* place = V1::descriptor()->FindFieldByName(block);
  if (!place) return false;
  const pb::FieldDescriptor* target =
      place->message_type()->FindFieldByName(NewFieldName(field.name()));
  if (!target) return false;
  std::string text;
  pb::TextFormat::PrintFieldValueToString(from, &field, -1, &text);
  return pb::TextFormat::ParseFieldValueFromString(field.message_type() ? "{" + text + "}" : text,
                                                   target,
                                                   V1::GetReflection()->MutableMessage(&to, place));
}

void UpgradeV0(V1& layer, const Origin& origin) {
  V0 old = std::move(*layer.mutable_layer());
  layer.clear_layer();
  const V0Type& type = FindV0Type(old.type());
  layer.set_name(old.name());
  layer.set_type(type.type);
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  layer.mutable_blobs_lr()->Swap(old.mutable_blobs_lr());
  layer.mutable_weight_decay()->Swap(old.mutable_weight_decay());
  if (old.has_hdf5_output_param())
    layer.set_allocated_hdf5_output_param(old.release_hdf5_output_param());
  old.clear_name();
  old.clear_type();
  for (const pb::FieldDescriptor* field : GivenFields(old)) {
    LOG_IF(WARNING, field->is_repeated() || !CopySetting(old, *field, type.block, layer))
        << origin.Where(field->name()) << ": " << LayerSubject(layer.name()) << field->name()
        << " has no effect on this " << TypeName(type.type) << " layer";
  }
}

proto::LayerParameter UpgradeV1(V1& old) {
  proto::LayerParameter layer;
  layer.set_name(old.name());
  layer.set_type(TypeName(old.type()));
  layer.mutable_bottom()->Swap(old.mutable_bottom());
  layer.mutable_top()->Swap(old.mutable_top());
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  layer.mutable_include()->Swap(old.mutable_include());
  layer.mutable_exclude()->Swap(old.mutable_exclude());
  layer.mutable_loss_weight()->Swap(old.mutable_loss_weight());

  // V1's four parallel lists become one list of `param` blocks.
  const auto param = [&](int i) {
    return i < layer.param_size() ? layer.mutable_param(i) : layer.add_param();
  };
  for (int i = 0; i < old.param_size(); ++i) param(i)->set_name(old.param(i));
  for (int i = 0; i < old.blobs_lr_size(); ++i) param(i)->set_lr_mult(old.blobs_lr(i));
  for (int i = 0; i < old.weight_decay_size(); ++i) param(i)->set_decay_mult(old.weight_decay(i));
  for (int i = 0; i < old.blob_share_mode_size(); ++i) {
    param(i)->set_share_mode(static_cast<proto::ParamSpec::DimCheckMode>(old.blob_share_mode(i)));
  }
  if (old.has_softmaxloss_param()) {
    RequireField(!old.has_loss_param(), "softmaxloss_param", "cannot stand beside loss_param");
    old.set_allocated_loss_param(old.release_softmaxloss_param());
  }
  for (const pb::FieldDescriptor* field : GivenFields(old)) {
    if (!field->name().ends_with("_param")) continue;
    proto::LayerParameter::GetReflection()
        ->MutableMessage(&layer,
                         proto::LayerParameter::descriptor()->FindFieldByName(field->name()))
        ->CopyFrom(V1::GetReflection()->GetMessage(old, field));
  }
  return layer;
}

// V0 has a separate padding layer, which becomes the `pad` of the layers that read it.
class PaddingLayers {
 public:
  // Returns true for a padding layer, which the caller then drops from the net.
  bool Absorb(V1& layer) {
    for (std::string& bottom : *layer.mutable_bottom()) {
      const auto found = padded_.find(bottom);
      if (found == padded_.end()) continue;
      RequireField(layer.bottom_size() == 1 &&
                       (layer.layer().type() == "conv" || layer.layer().type() == "pool"),
                   "bottom", Quoted(bottom),
                   " comes from a padding layer, so only conv and pool may read it");
      layer.mutable_layer()->set_pad(found->second.pad);
      bottom = found->second.source;
    }
    for (const std::string& top : layer.top()) padded_.erase(top);
    if (layer.layer().type() != "padding") return false;
    Require(layer.bottom_size() == 1 && layer.top_size() == 1, "padding takes 1 bottom and 1 top");
    padded_[layer.top(0)] = {layer.bottom(0), layer.layer().pad()};
    return true;
  }

 private:
  struct Padded {
    std::string source;
    uint32_t pad;
  };
  std::map<std::string, Padded> padded_;
};

}  // namespace

void UpgradeLegacyLayers(proto::NetParameter& net, Origin& origin) {
  origin.WithErrorContext("", [&] {
    RequireField(net.layers().empty() || net.layer().empty(), "layers",
                 "is the older form of layer, and one net cannot have both");
  });
  const std::vector<const Origin*> origins = origin.Entries("layers");
  std::vector<Origin> upgraded;
  PaddingLayers padding;
  for (int i = 0; i < net.layers_size(); ++i) {
    V1& old = *net.mutable_layers(i);
    const Origin& place = i < std::ssize(origins) ? *origins[i] : origin;
    place.WithErrorContext(LayerSubject(old.has_layer() ? old.layer().name() : old.name()), [&] {
      if (padding.Absorb(old)) return;
      if (old.has_layer()) UpgradeV0(old, place);
      *net.add_layer() = UpgradeV1(old);
      upgraded.push_back({place.file, place.line, "layer", place.children});
    });
  }
  net.clear_layers();
  std::ranges::move(upgraded, std::back_inserter(origin.children));
}

}  // namespace crema
