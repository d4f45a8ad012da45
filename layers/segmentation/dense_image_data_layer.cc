#include "graph/layer_registry.h"
#include "layers/segmentation/labelled_image.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

// SegNet's pairs of an image and a label image. Its crop and its mirroring are random in both
// phases.
class DenseImageReader final : public SampleReader {
 public:
  explicit DenseImageReader(const LayerConfig& config)
      : settings_(config.Get<proto::DenseImageDataParameter>()),
        scale_(config.Get<proto::TransformationParameter>().scale()),
        mean_(config, config.Get<proto::TransformationParameter>(), settings_.is_color() ? 3 : 1) {}

  std::vector<SampleArray> Read(const ListedLine& line, const Random& random) const override {
    LabelledImage pair(
        line.ReadImage(line.words[0], settings_.is_color() ? Colours::kColour : Colours::kGrey),
        line.ReadImage(line.words[1], Colours::kGrey));
    if (settings_.new_height() > 0) pair.Resize(settings_.new_height(), settings_.new_width());
    Require(
        settings_.crop_height() <= pair.image.height && settings_.crop_width() <= pair.image.width,
        "the crop is larger than the image, which is ", pair.image.height, " by ",
        pair.image.width);
    return pair.Cut(Cutout::Within(pair.image, settings_.crop_height(), settings_.crop_width(),
                                   /*is_random=*/true, settings_.mirror(), random),
                    mean_, scale_);
  }

 private:
  proto::DenseImageDataParameter settings_;
  float scale_;
  Mean mean_;
};

std::unique_ptr<Layer> MakeDenseImageData(const LayerConfig& config) {
  config.RequireBottoms(0, 0);
  config.RequireTops(2, 2);
  const auto& s = config.Get<proto::DenseImageDataParameter>();
  const auto& transform = config.Get<proto::TransformationParameter>();
  RequireField(CropSize(transform).height == 0 && !transform.mirror(), "transform_param",
               "cannot crop or mirror here; dense_image_data_param does that to the labels too");
  RequireField((s.crop_height() > 0) == (s.crop_width() > 0), "crop_height",
               "and crop_width go together");
  const SampleList list =
      SampleList::From(s, {"an image", "its labels"}, s.new_height() > 0 || s.crop_height() > 0);
  return MakeListedSamplesLayer(config, list, std::make_unique<DenseImageReader>(config));
}

}  // namespace

void RegisterDenseImageDataLayer(LayerRegistry& registry) {
  registry.Add("DenseImageData", MakeDenseImageData);
}

}  // namespace crema
