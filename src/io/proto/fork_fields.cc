#include "io/proto/fork_fields.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/check.h"

namespace crema {
namespace {

constexpr std::string_view kNvidia = "NVIDIA's fork", kIntel = "Intel's fork", kSsd = "SSD's fork",
                           kYolo = "the MobileNet-YOLO fork", kTsn = "TSN's fork",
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
    {"", " show_data ", "C3D's fork", kDisplays},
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
});

constexpr auto kLayers = std::to_array<ForkField>({
    {"", " MatWrite DenseCRF ", kPsp},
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

void RefuseGaps(std::vector<Gap> gaps) {
  constexpr size_t kMostListed = 40;
  std::ranges::stable_sort(gaps, {}, &Gap::line);
  std::set<std::string> names{gaps[0].name};
  std::string others;
  for (const Gap& gap : gaps) {
    if (!names.insert(gap.name).second || names.size() > kMostListed) continue;
    others += Text(others.empty() ? "" : ", ", gap.name);
    if (gap.line > 0) others += Text(" (line ", gap.line, ')');
  }
  if (names.size() > kMostListed) others += Text(" and ", names.size() - kMostListed, " more");

  std::string message = gaps[0].complaint;
  const auto add = [&](const std::string& sentence) {
    message += (message.ends_with('?') ? " " : ". ") + sentence;
  };
  const bool is_misspelt = others.empty() && message.ends_with('?');
  if (!others.empty()) add("The file also needs " + others);
  if (!is_misspelt && std::ranges::any_of(gaps, &Gap::is_layer))
    add("A plugin can add a layer: see docs/migrating.md#layers-of-your-own");
  Fail(message);
}

}  // namespace crema
