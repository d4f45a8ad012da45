#include "io/proto/fork_fields.h"

#include <algorithm>
#include <array>
#include <string>

namespace crema {
namespace {

constexpr std::string_view kNvidia = "NVIDIA's fork", kIntel = "Intel's fork", kSsd = "SSD's fork",
                           kYolo = "the MobileNet-YOLO fork", kSegNet = "SegNet's fork",
                           kTsn = "TSN's fork", kRfcn = "R-FCN's fork",
                           kWindows = "the caffe-windows fork", kMyCaffe = "MyCaffe",
                           kOcr = "the caffe_ocr fork", kPsp = "PSPNet's fork";

constexpr std::string_view kChoosesKernels = "crema chooses its own kernels",
                           kPlansMemory = "crema plans its own memory",
                           kReadsAhead = "crema reads ahead in its own way",
                           kHasPrecision = "--precision chooses the type",
                           kDisplays = "it concerns only what is shown";

constexpr auto kFields = std::to_array<ForkField>({
    {"", " engine ", "a fork", kChoosesKernels},
    {"ConvolutionParameter", " cudnn_convolution_algo_seeker conv_algos_override ", kNvidia,
     kChoosesKernels},
    {"DataParameter", " cache threads parser_threads ", kNvidia, kReadsAhead},
    {"DetectionOutputParameter", " visualize visualize_threshold save_file ", kSsd, kDisplays},
    {"DetectionOutputParameter", " save_output_param ", kSsd,
     "no files of results are written; `crema run` stores the detections"},
    {"ImageDataParameter", " cache ", kNvidia, kReadsAhead},
    {"LayerParameter", " cudnn_math_override ", kNvidia, kChoosesKernels},
    {"LayerParameter", " debug ", kNvidia, kDisplays},
    {"LayerParameter", " forward_type backward_type forward_math backward_math ", kNvidia,
     kHasPrecision},
    {"NetParameter", " default_conv_algos_override default_cudnn_math_override ", kNvidia,
     kChoosesKernels},
    {"NetParameter",
     " default_forward_type default_backward_type default_forward_math default_backward_math "
     "global_grad_scale global_grad_scale_adaptive ",
     kNvidia, kHasPrecision},
    {"NetParameter", " eltwise_mem_sharing reduce_buckets ", kNvidia, kPlansMemory},
    {"NetParameter", " mem_param richness ", kTsn, kPlansMemory},
    {"SolverParameter", " richness ", kTsn, kPlansMemory},
    {"SolverParameter", " snapshot_include_weights snapshot_include_state ", kMyCaffe,
     "a snapshot always has both"},
    {"SolverParameter", " solver_data_type ", kNvidia, kHasPrecision},
    {"SolverParameter", " store_blobs_in_old_format ", kNvidia, "crema always writes that format"},
    {"TransformationParameter", " use_gpu_transform ", kNvidia, kReadsAhead},

    {"AnnotatedDataParameter", " seg_scales ", kYolo},
    {"BatchNormParameter", " use_weight_bias bias_term filler stats_batch_size relu ", kIntel},
    {"DataParameter", " enable_random_selection ", kMyCaffe},
    {"SolverParameter", " stagelr stageiter ", kIntel},

    // Detection and solvers.
    {"AnnotatedDataParameter", " single_class ", kYolo},
    {"DetectionOutputParameter", " coords biases ", "the caffe-yolov2 fork"},
    {"MultiBoxLossParameter", " objectness_score ", "RefineDet's fork"},
    {"TransformationParameter", " noise_param ", kSsd},
    {"Yolov3Parameter", " iou_normalizer max_delta accumulate ", kYolo},

    // Layers that crema lacks.
    {"LayerParameter", " denseblock_param reverse_time_param ", kOcr},
    {"LayerParameter", " quantization_param ", kIntel},
    {"LayerParameter", " mat_write_param dense_crf_param ", kPsp},
    {"LayerParameter", " triplet_loss_param ", kWindows},

    // Faces, text, segmentation, video and sampling.
    {"ConvolutionParameter", " hole hole_h hole_w ", "DeepLab's fork"},
    {"", " kernel_depth temporal_stride temporal_pad ", "C3D's fork"},
    {"", " kernel_shape stride_shape pad_shape ", "the video-caffe fork"},
    {"DataParameter", " shuffle_pool_size ", "a fork"},
    {"FillerParameter", " file ", "a fork"},
    {"ImageDataParameter", " ignore_label label_type ", kPsp},
    {"ImageDataParameter", " new_length use_image sampling_rate use_temporal_jitter ",
     "C3D's fork"},
    {"InnerProductParameter", " normalize ", kWindows},
    {"InterpParameter", " use_blob_size ", "a fork"},
    {"LayerParameter", " box_annotator_ohem_param ", kRfcn},
    {"LayerParameter", " ctc_loss_param ctc_decoder_param ", kOcr},
    {"LayerParameter", " dense_image_data_param ", kSegNet},
    {"LayerParameter", " margin_inner_product_param ", "SphereFace's fork"},
    {"LayerParameter", " normalize_param flip_param label_specific_add_param ", kWindows},
    {"LayerParameter", " seg_accuracy_param ", kPsp},
    {"LayerParameter", " video_data_param ", kTsn},
    {"LossParameter", " pre_fixed_normalizer ", kRfcn},
    {"LossParameter", " weight_by_label_freqs class_weighting ", kSegNet},
    {"SoftmaxParameter", " normalize_type ", kWindows},
    {"TransformationParameter", " crop_height crop_width scale_factors ", kPsp},
    {"TransformationParameter",
     " fix_crop more_fix_crop multi_scale scale_ratios max_distort is_flow ", kTsn},
    {"V1LayerParameter", " softmaxloss_param ", "DeepLab's fork"},
});

constexpr auto kLayers = std::to_array<ForkField>({
    {"", " MatWrite DenseCRF ", kPsp},

    {"", " BoxAnnotatorOHEM SmoothL1LossOHEM SoftmaxWithLossOHEM ", kRfcn},
    {"", " DenseImageData ", kSegNet},
});

bool Names(const ForkField& row, std::string_view name) {
  return !name.empty() && row.names.find(' ' + std::string(name) + ' ') != std::string_view::npos;
}

}  // namespace

const ForkField* ForkField::Find(std::string_view message, std::string_view field) {
  const auto* found = std::ranges::find_if(kFields, [&](const ForkField& row) {
    return (row.message.empty() || row.message == message) && Names(row, field);
  });
  return found == kFields.end() ? nullptr : found;
}

std::string_view ForkOfMissingLayer(std::string_view type) {
  const auto* found =
      std::ranges::find_if(kLayers, [&](const ForkField& row) { return Names(row, type); });
  return found == kLayers.end() ? "" : found->fork;
}

}  // namespace crema
