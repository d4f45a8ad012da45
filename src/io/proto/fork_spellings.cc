#include "io/proto/fork_spellings.h"

#include <array>
#include <climits>
#include <memory>
#include <optional>

#include "core/check.h"
#include "io/proto/plugin_schemas.h"
#include "proto/layer.pb.h"

namespace crema {
namespace {

namespace pb = google::protobuf;
using Sizes = pb::RepeatedField<uint32_t>;

// Copies the fields of a released parameter block to `to`, and deletes the block. Throws if `to`
// cannot take one of them.
void MoveFields(pb::Message* released, pb::Message& to) {
  const std::unique_ptr<pb::Message> from(released);
  for (const std::string& lost : CopyByName(*from, to))
    FailField(lost, "is not implemented for this layer");
}

// C3D has one field for both spatial axes, and another for time. This rewrites `sizes` as (time,
// height, width).
void PrependTime(const char* field, uint32_t in_time, uint32_t fallback, Sizes& sizes) {
  RequireField(sizes.size() <= 1, field, "takes one value beside kernel_depth");
  const uint32_t in_frame = sizes.empty() ? fallback : sizes[0];
  sizes.Clear();
  for (const uint32_t size : {in_time, in_frame, in_frame}) sizes.Add(size);
}

void TakeShape(const char* field, proto::BlobShape* given, Sizes& sizes) {
  const std::unique_ptr<proto::BlobShape> shape(given);
  if (!shape) return;
  RequireField(sizes.empty(), field, "cannot stand beside the usual field for those sizes");
  for (const int64_t size : shape->dim()) sizes.Add(FieldInRange(field, size, 0, INT_MAX));
}

// `Window` is ConvolutionParameter or PoolingParameter.
template <class Window>
void UpgradeWindow(Window& s, std::optional<uint32_t> temporal_pad = {}) {
  TakeShape("kernel_shape", s.release_kernel_shape(), *s.mutable_kernel_size());
  TakeShape("stride_shape", s.release_stride_shape(), *s.mutable_stride());
  TakeShape("pad_shape", s.release_pad_shape(), *s.mutable_pad());
  if (!s.has_kernel_depth()) {
    RequireField(!s.has_temporal_stride() && !temporal_pad,
                 temporal_pad ? "temporal_pad" : "temporal_stride", "needs kernel_depth beside it");
    return;
  }
  RequireField(!s.kernel_size().empty(), "kernel_size", "is missing");
  PrependTime("kernel_size", s.kernel_depth(), 0, *s.mutable_kernel_size());
  PrependTime("stride", s.temporal_stride(), 1, *s.mutable_stride());
  PrependTime("pad", temporal_pad.value_or(0), 0, *s.mutable_pad());
  s.clear_kernel_depth();
  s.clear_temporal_stride();
}

void UpgradeConvolution(proto::ConvolutionParameter& s) {
  UpgradeWindow(s, s.has_temporal_pad() ? std::optional(s.temporal_pad()) : std::nullopt);
  s.clear_temporal_pad();
  if (!s.has_hole() && !s.has_hole_h() && !s.has_hole_w()) return;
  RequireField(
      s.dilation().empty() && s.has_hole_h() == s.has_hole_w() && s.has_hole() != s.has_hole_h(),
      s.has_hole()     ? "hole"
      : s.has_hole_h() ? "hole_h"
                       : "hole_w",
      "spells the dilation: give either that, hole, or both hole_h and hole_w");
  s.add_dilation(s.has_hole() ? s.hole() : s.hole_h());
  if (s.has_hole_w()) s.add_dilation(s.hole_w());
  s.clear_hole();
  s.clear_hole_h();
  s.clear_hole_w();
}

void UpgradeThreeAxes(proto::LayerParameter& layer) {
  if (layer.type() == "Convolution3D" && layer.has_convolution3d_param()) {
    RequireField(!layer.has_convolution_param(), "convolution_param",
                 "cannot stand beside convolution3d_param");
    MoveFields(layer.release_convolution3d_param(), *layer.mutable_convolution_param());
  }
  if (layer.type() == "Pooling3D" && layer.has_pooling3d_param()) {
    RequireField(!layer.has_pooling_param(), "pooling_param",
                 "cannot stand beside pooling3d_param");
    MoveFields(layer.release_pooling3d_param(), *layer.mutable_pooling_param());
  }
  if (layer.type() == "Convolution3D" || layer.type() == "Pooling3D") {
    RequireField(
        layer.convolution_param().has_kernel_depth() || layer.pooling_param().has_kernel_depth(),
        "kernel_depth", "is missing");
  }
  if (layer.type() == "NdPooling" && !layer.pooling_param().has_round_mode())
    layer.mutable_pooling_param()->set_round_mode(proto::PoolingParameter::FLOOR);
  if (layer.type() == "Convolution3D" || layer.type() == "NdConvolution")
    layer.set_type("Convolution");
  if (layer.type() == "Pooling3D" || layer.type() == "NdPooling") layer.set_type("Pooling");
}

void UpgradeCrop(proto::TransformationParameter& s) {
  RequireField(!s.has_crop_height() || !s.has_crop_h(), "crop_height",
               "cannot stand beside crop_h");
  RequireField(!s.has_crop_width() || !s.has_crop_w(), "crop_width", "cannot stand beside crop_w");
  if (s.has_crop_height()) s.set_crop_h(s.crop_height());
  if (s.has_crop_width()) s.set_crop_w(s.crop_width());
  s.clear_crop_height();
  s.clear_crop_width();
}

// C3D 1.0 keeps VideoData's settings in image_data_param.
void UpgradeClips(proto::LayerParameter& layer) {
  if (layer.type() != "VideoData" || !layer.has_image_data_param() || layer.has_video_data_param())
    return;
  layer.mutable_video_data_param()->set_use_image(false);
  MoveFields(layer.release_image_data_param(), *layer.mutable_video_data_param());
}

// Fields of a shared parameter block that only the listed layer types read.
struct OwnedFields {
  const char* block;
  std::string_view fields, types;  // With a space before and after each.
};

constexpr auto kOwnedFields = std::to_array<OwnedFields>({
    {"image_data_param", " ignore_label label_type ", " ImageSegData "},
    {"image_data_param", " new_length use_image sampling_rate use_temporal_jitter ", " VideoData "},
    {"loss_param", " weight_by_label_freqs class_weighting label_smoothing ",
     " SoftmaxWithLoss SoftmaxWithLossOHEM "},
    {"transform_param", " resize_param noise_param emit_constraint distort_param expand_param ",
     " AnnotatedData "},
    {"transform_param", " max_shift random_erasing mixup_alpha ", " Data ImageData "},
    {"transform_param", " scale_factors ", " ImageSegData "},
    {"transform_param", " fix_crop more_fix_crop multi_scale scale_ratios max_distort is_flow ",
     " VideoData "},
});

std::string JoinedWithAnd(std::string_view types) {
  std::string text;
  for (const char c : types.substr(1, types.size() - 2)) text += c == ' ' ? " and " : Text(c);
  return text;
}

}  // namespace

void UpgradeForkSpellings(proto::LayerParameter& layer) {
  if (FindLayerSchema(layer.type())) return;  // A plugin reads its own spellings.
  UpgradeThreeAxes(layer);
  UpgradeClips(layer);
  if (layer.has_convolution_param()) UpgradeConvolution(*layer.mutable_convolution_param());
  if (layer.has_pooling_param()) UpgradeWindow(*layer.mutable_pooling_param());
  if (layer.has_transform_param()) UpgradeCrop(*layer.mutable_transform_param());
  if (layer.data_param().has_shuffle_pool_size()) {
    proto::DataParameter& data = *layer.mutable_data_param();
    if (data.shuffle_pool_size() > 1) data.set_shuffle(true);
    data.clear_shuffle_pool_size();
  }
}

void RequireOwnFields(const proto::LayerParameter& layer) {
  const auto lists = [](std::string_view names, const std::string& name) {
    return names.find(' ' + name + ' ') != std::string_view::npos;
  };
  for (const OwnedFields& row : kOwnedFields) {
    if (lists(row.types, layer.type())) continue;
    const pb::Message& block = proto::LayerParameter::GetReflection()->GetMessage(
        layer, proto::LayerParameter::descriptor()->FindFieldByName(row.block));
    std::vector<const pb::FieldDescriptor*> given;
    block.GetReflection()->ListFields(block, &given);
    for (const pb::FieldDescriptor* field : given) {
      if (lists(row.fields, field->name()))
        FailField(field->name(), "is only for ", JoinedWithAnd(row.types));
    }
  }
}

}  // namespace crema
