#include "core/shuffle.h"
#include "io/image_list.h"
#include "io/lists.h"
#include "layers/data/image_batches.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

class ListSource final : public ImageSource {
 public:
  ListSource(const proto::ImageDataParameter& settings, const LayerConfig& config)
      : settings_(settings),
        list_(config.Resolve(settings.source())),
        root_(config.Resolve(settings.root_folder())),
        images_(ReadImageList(list_, root_)) {}

  const std::vector<ListedImage>& images() const { return images_; }
  int64_t Count() override { return std::ssize(images_); }

  Job Fetch(uint64_t serial, const Random& random) override {
    if (settings_.rand_skip() > 0) serial += random.Bits(~uint64_t{0} / 2) % settings_.rand_skip();
    const ListedImage& image =
        images_[settings_.shuffle() ? order_.At(serial, Count(), random) : serial % images_.size()];
    return {Text(list_, ':', image.line), [this, &image] { return Decode(image); }};
  }

 private:
  Record Decode(const ListedImage& listed) const {
    const Bitmap image = ReadImage(FindListed(root_, listed.name, list_),
                                   settings_.is_color() ? Colours::kColour : Colours::kGrey);
    return Record::Of(settings_.new_height() > 0
                          ? image.Resized(settings_.new_height(), settings_.new_width())
                          : image,
                      listed.labels);
  }

  proto::ImageDataParameter settings_;
  std::string list_, root_;
  std::vector<ListedImage> images_;
  EpochOrder order_;
};

// Batches of images, and their labels, from a list of files.
class ListBatches final : public ImageBatches {
 public:
  explicit ListBatches(const LayerConfig& config)
      : ImageBatches(config, config.Get<proto::ImageDataParameter>().batch_size()) {
    const auto& settings = config.Get<proto::ImageDataParameter>();
    const auto& transform = config.Get<proto::TransformationParameter>();
    RequireSource(settings.source());
    RequireField((settings.new_height() > 0) == (settings.new_width() > 0), "new_height",
                 "and new_width go together");
    if (transform.force_gray() || transform.force_color()) {
      config.Warn(transform.force_gray() ? "force_gray" : "force_color",
                  "has no effect here; is_color decides");
    }
    auto source = std::make_unique<ListSource>(settings, config);
    if (config.training() && config.tops() == 2 && !settings.shuffle()) {
      std::vector<double> labels;
      for (const ListedImage& image : source->images()) labels.push_back(image.labels[0]);
      WarnIfSorted(labels, batch_size(), config);
    }
    ReadFrom(std::move(source), config, transform);
  }
};

}  // namespace

void RegisterImageDataLayer(LayerRegistry& registry) {
  AddSource<ListBatches>(registry, "ImageData");
}

}  // namespace crema
