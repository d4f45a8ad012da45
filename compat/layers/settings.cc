// Reads the settings that a user's layer passes to crema's fillers, DataTransformer and
// BaseConvolutionLayer.
#include "compat/layers/settings.h"

#include "caffe/data_transformer.hpp"
#include "caffe/filler.hpp"
#include "caffe/layers/base_conv_layer.hpp"
#include "compat/mode.h"
#include "core/origin.h"
#include "graph/fillers/filler.h"
#include "io/proto/plugin_schemas.h"
#include "layers/data/mean.h"
#include "layers/vision/window_settings.h"
#include "proto/layer.pb.h"

namespace caffe::detail {
namespace {

using google::protobuf::Message;

template <class Settings>
Settings CremasOwn(const Message& given, const string& reader) {
  Settings settings;
  for (const string& field : crema::CopyByName(given, settings)) WarnOfForksField(field, reader);
  return settings;
}

}  // namespace

void WarnOfForksField(const string& field, const string& reader) {
  static std::mutex mutex;
  static set<pair<string, string>> warned;
  const std::lock_guard lock(mutex);
  LOG_IF(WARNING, warned.emplace(field, reader).second)
      << field << " has no effect on crema's " << reader
      << "; if the fork's own applies it, add that source file to the plugin";
}

template <typename Dtype>
void Fill(const Message& param, const string& type, Blob<Dtype>& blob) {
  auto settings = CremasOwn<crema::proto::FillerParameter>(param, "filler");
  settings.set_type(type);
  const crema::Shape shape(vector<int64_t>(blob.shape().begin(), blob.shape().end()));
  const crema::Filler filler(settings, "the filler");
  const crema::Random random(filler.is_constant() ? 0 : caffe_rng_rand());
  filler.Fill(*HostDevice(), {blob.mutable_cpu_data(), shape, kTypeOf<Dtype>},
              {.sequence = random});
}

template void Fill(const Message&, const string&, Blob<float>&);
template void Fill(const Message&, const string&, Blob<double>&);

MeanImage MeanImage::Read(const Message& param, const vector<int>& shape) {
  vector<const google::protobuf::FieldDescriptor*> given;
  param.GetReflection()->ListFields(param, &given);
  const set<string> applied = {"crop_size",  "force_color", "force_gray", "mean_file",
                               "mean_value", "mirror",      "scale"};
  for (const google::protobuf::FieldDescriptor* field : given) {
    if (!applied.contains(field->name())) WarnOfForksField(field->name(), "DataTransformer");
  }
  const crema::proto::LayerParameter none;
  const crema::Origin origin;
  crema::Mean mean(crema::LayerConfig(none, false, origin),
                   CremasOwn<crema::proto::TransformationParameter>(param, "DataTransformer"),
                   shape[0]);
  const crema::Shape image{shape[0], shape[1], shape[2]};
  crema::Require(mean.file.empty() || mean.shape == image, "mean_file ", mean.file, " has shape ",
                 mean.shape, ", but the image has ", image);
  return {shape, !mean.file.empty(), std::move(mean.values)};
}

WindowSizes WindowSizes::Read(const Message& param, int axes) {
  // Fields that a fork has added get no warning here, because its subclass may read them.
  crema::proto::ConvolutionParameter settings;
  crema::CopyByName(param, settings);
  const auto window = crema::WindowSettings::From(settings);
  crema::RequireField(window.kernel.given(), "kernel_size", "is missing");
  crema::Require(!window.pad_end.given() && window.pad_mode == crema::proto::EXPLICIT,
                 "a BaseConvolutionLayer takes no pad_end and no pad_mode");
  WindowSizes sizes;
  for (int axis = 0; axis < axes; ++axis) {
    sizes.kernel.push_back(window.kernel.at(axis, axes));
    sizes.stride.push_back(window.stride.at(axis, axes));
    sizes.pad.push_back(window.pad.at(axis, axes));
    sizes.dilation.push_back(window.dilation.at(axis, axes));
  }
  return sizes;
}

}  // namespace caffe::detail
