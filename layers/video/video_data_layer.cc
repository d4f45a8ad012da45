#include "graph/layer_registry.h"
#include "layers/video/clips.h"

namespace crema {
namespace {

std::unique_ptr<Layer> MakeVideoData(const LayerConfig& config) {
  config.RequireBottoms(0, 0);
  config.RequireTops(1, 2);
  const auto& s = config.Get<proto::VideoDataParameter>();
  const bool is_tsn =
      s.has_modality() || s.has_num_segments() || s.has_name_pattern() || s.has_grayscale();
  const bool is_c3d = s.has_use_image() || s.has_sampling_rate() || s.has_use_temporal_jitter();
  RequireField(!is_tsn || !is_c3d, "video_data_param",
               "mixes the fields of TSN's and C3D's layers");
  RequireField(
      is_tsn || is_c3d, "video_data_param",
      "does not show which fork's layer is meant: give TSN's modality, or C3D's use_image. "
      "crema does not implement video-caffe's");
  const char* second = is_tsn || s.use_temporal_jitter() ? "its number of frames" : "a first frame";
  const SampleList list =
      SampleList::From(s, {"a folder", second, "a label"}, /*has_fixed_size=*/true);
  return MakeListedSamplesLayer(config, list,
                                is_tsn ? MakeTsnReader(config) : MakeC3dReader(config));
}

}  // namespace

void RegisterVideoDataLayer(LayerRegistry& registry) { registry.Add("VideoData", MakeVideoData); }

}  // namespace crema
