#include "graph/layer_registry.h"
#include "layers/segmentation/labelled_image.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

using ImageSettings = proto::ImageDataParameter;

// DeepLab's images and labels, scaled at random and padded up to the crop. A third top has the
// image's original height and width, each limited to the crop's.
class ImageSegReader final : public SampleReader {
 public:
  ImageSegReader(const LayerConfig& config, CropSize crop)
      : settings_(config.Get<ImageSettings>()),
        transform_(config.Get<proto::TransformationParameter>()),
        crop_(crop),
        training_(config.training()),
        mean_(config, transform_, settings_.is_color() ? 3 : 1) {}

  std::vector<SampleArray> Read(const ListedLine& line, const Random& random) const override {
    const auto type = settings_.label_type();
    LabelledImage pair(
        line.ReadImage(line.words[0], settings_.is_color() ? Colours::kColour : Colours::kGrey),
        type == ImageSettings::PIXEL ? std::optional(line.ReadImage(line.words[1], Colours::kGrey))
                                     : std::nullopt,
        type == ImageSettings::IMAGE ? line.Number(1) : settings_.ignore_label());
    const int64_t height = pair.image.height, width = pair.image.width;
    if (settings_.new_height() > 0) pair.Resize(settings_.new_height(), settings_.new_width());
    if (const auto& factors = transform_.scale_factors(); !factors.empty()) {
      const float factor = factors[random.Bits(3) % factors.size()];
      pair.Resize(static_cast<int64_t>(pair.image.height * factor),
                  static_cast<int64_t>(pair.image.width * factor));
    }
    const Cutout cutout = Cutout::Within(pair.image, crop_.height, crop_.width, training_,
                                         transform_.mirror(), random);
    std::vector<SampleArray> arrays =
        pair.Cut(cutout, mean_, transform_.scale(), settings_.ignore_label());
    arrays.push_back({{1, 1, 2},
                      {static_cast<float>(std::min(height, cutout.height)),
                       static_cast<float>(std::min(width, cutout.width))}});
    return arrays;
  }

 private:
  ImageSettings settings_;
  proto::TransformationParameter transform_;
  CropSize crop_;
  bool training_;
  Mean mean_;
};

std::unique_ptr<Layer> MakeImageSegData(const LayerConfig& config) {
  config.RequireBottoms(0, 0);
  config.RequireTops(1, 3);
  const auto& s = config.Get<ImageSettings>();
  const auto& transform = config.Get<proto::TransformationParameter>();
  RequireField(!transform.has_mean_file(), "mean_file",
               "cannot be scaled and padded; use mean_value");
  for (const float factor : transform.scale_factors())
    FieldInRange("scale_factors", factor, 1e-3, 1e3);
  const CropSize crop(transform);
  RequireField(std::max(crop.height, crop.width) <= kMaxImageSide &&
                   crop.height * crop.width <= kMaxImagePixels,
               "transform_param", "has a crop past the limit of ", kMaxImagePixels, " pixels");
  std::vector<std::string> columns = {"an image"};
  if (s.label_type() != ImageSettings::NONE)
    columns.emplace_back(
        s.label_type() == ImageSettings::PIXEL ? "its labels" : "a label, as label_type is IMAGE");
  const SampleList list = SampleList::From(
      s, columns, crop.height > 0 || (s.new_height() > 0 && transform.scale_factors().empty()));
  return MakeListedSamplesLayer(config, list, std::make_unique<ImageSegReader>(config, crop));
}

}  // namespace

void RegisterImageSegDataLayer(LayerRegistry& registry) {
  registry.Add("ImageSegData", MakeImageSegData);
}

}  // namespace crema
