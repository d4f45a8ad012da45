#include <array>
#include <cmath>
#include <cstring>

#include "io/formats/window_file.h"
#include "io/lists.h"
#include "io/text_file.h"
#include "layers/data/image_batches.h"
#include "proto/data.pb.h"

namespace crema {
namespace {

using Box = WindowFile::Box;

// One axis of a window. Its part inside the image is `length` pixels from `first`. That part is
// resized to `size` pixels, and placed at offset `before` in the crop.
struct Warp {
  int64_t first, length, before, size;
};

class WindowSource final : public ImageSource {
 public:
  WindowSource(const proto::WindowDataParameter& settings, const LayerConfig& config)
      : settings_(settings),
        transform_(config.Get<proto::TransformationParameter>()),
        mean_(config, transform_, 3),
        crop_(transform_.crop_size()),
        list_(config.Resolve(settings.source())),
        root_(config.Resolve(settings.root_folder())) {
    RequireField(CropSize(transform_).height == crop_, "crop_size",
                 "is needed, since a window's crop is square");
    RequireField(crop_ > 2 * int64_t{settings.context_pad()}, "crop_size",
                 "must be more than twice context_pad");
    RequireField(crop_ <= kMaxImagePixels / crop_, "crop_size", "is past the limit of an image");
    RequireField(settings.crop_mode() == "warp" || settings.crop_mode() == "square", "crop_mode",
                 "must be \"warp\" or \"square\"");
    RequireField(mean_.file.empty() ||
                     (mean_.shape[0] == 3 && std::min(mean_.shape[1], mean_.shape[2]) >= crop_),
                 "mean_file", mean_.file, " has shape ", mean_.shape,
                 ", which does not cover a colour crop of ", crop_);
    FieldInRange("fg_fraction", settings.fg_fraction(), 0, 1);
    WindowFile file = WindowFile::Parse(ReadText(list_, kMaxListBytes), list_, root_);
    images_ = std::move(file.images);
    for (const Box& box : file.boxes) {
      if (box.overlap >= settings.fg_threshold()) {
        Require(box.label > 0, list_, ": an object in ", images_[box.image], " has label ",
                box.label, ", but 0 is for the background");
        objects_.push_back(box);
      } else if (box.overlap < settings.bg_threshold()) {
        backgrounds_.emplace_back(box).label = 0;
      }
    }
    ShareAmong(1);
  }

  void ShareAmong(int ranks) override {
    whole_batch_ = int64_t{ranks} * settings_.batch_size();
    objects_in_batch_ =
        static_cast<int64_t>(settings_.fg_fraction() * static_cast<float>(whole_batch_));
    RequireField(!objects_.empty() || objects_in_batch_ == 0, "fg_threshold",
                 "leaves no windows of ", list_);
    RequireField(!backgrounds_.empty() || objects_in_batch_ == whole_batch_, "bg_threshold",
                 "leaves no windows of ", list_);
  }

  int64_t Count() override { return 0; }

  // In each batch, the background windows come before the objects.
  Job Fetch(uint64_t serial, const Random& random) override {
    const bool is_object =
        static_cast<int64_t>(serial % whole_batch_) + objects_in_batch_ >= whole_batch_;
    const std::vector<Box>& boxes = is_object ? objects_ : backgrounds_;
    const Random own = random.Fork(serial);
    const bool mirrored = transform_.mirror() && own.Bits(0) % 2 == 1;
    return {list_, [this, box = boxes[own.Bits(1) % boxes.size()], mirrored] {
              return Cut(box, mirrored);
            }};
  }

 private:
  // The window grows so that context_pad pixels of the crop are its surroundings.
  Warp WarpOf(int low, int high, int other_length, int64_t limit, bool mirrored) const {
    int64_t first = low, last = high;
    const bool is_square = settings_.crop_mode() == "square";
    if (settings_.context_pad() > 0 || is_square) {
      const double length = high - low + 1, centre = low + length / 2;
      const double growth = static_cast<double>(crop_) / (crop_ - 2.0 * settings_.context_pad());
      const double half = growth * std::max<double>(length, is_square ? other_length : 0) / 2;
      first = std::lround(centre - half);
      last = std::lround(centre + half);
    }
    const int64_t inside_first = std::max<int64_t>(first, 0),
                  inside_last = std::min(last, limit - 1);
    Require(inside_first <= inside_last, "a window lies outside its image");
    const auto scaled = [&](int64_t pixels) {
      return std::lround(static_cast<double>(pixels * crop_) / (last - first + 1));
    };
    const int64_t length = inside_last - inside_first + 1;
    const int64_t before =
        std::min(scaled(mirrored ? last - inside_last : inside_first - first), crop_ - 1);
    return {inside_first, length, before, std::clamp<int64_t>(scaled(length), 1, crop_ - before)};
  }

  // Returns the window, warped to the crop. What lies outside the image is 0, which is the mean.
  Record Cut(const Box& box, bool mirrored) const {
    const Bitmap image = ReadImage(FindListed(root_, images_[box.image], list_), Colours::kColour);
    const Warp rows = WarpOf(box.top, box.bottom, box.right - box.left + 1, image.height, false);
    const Warp columns =
        WarpOf(box.left, box.right, box.bottom - box.top + 1, image.width, mirrored);
    const Bitmap part = image.Cropped(rows.first, columns.first, rows.length, columns.length)
                            .Resized(rows.size, columns.size);
    std::vector<float> values(3 * crop_ * crop_);
    for (int64_t c = 0; c < 3; ++c) {
      for (int64_t y = 0; y < rows.size; ++y) {
        for (int64_t x = 0; x < columns.size; ++x) {
          const float pixel = part.row(y)[3 * (mirrored ? columns.size - 1 - x : x) + c];
          const int64_t to_y = rows.before + y, to_x = columns.before + x;
          values[(c * crop_ + to_y) * crop_ + to_x] =
              (pixel - MeanAt(c, to_y, to_x)) * transform_.scale();
        }
      }
    }
    return {{3, crop_, crop_},
            false,
            {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)},
            {double(box.label)}};
  }

  float MeanAt(int64_t channel, int64_t y, int64_t x) const {
    if (mean_.file.empty()) return mean_.values[channel];
    const int64_t height = mean_.shape[1], width = mean_.shape[2];
    return mean_
        .values[(channel * height + y + (height - crop_) / 2) * width + x + (width - crop_) / 2];
  }

  proto::WindowDataParameter settings_;
  proto::TransformationParameter transform_;
  Mean mean_;
  int64_t crop_, whole_batch_ = 0, objects_in_batch_ = 0;
  std::string list_, root_;
  std::vector<std::string> images_;
  std::vector<Box> objects_, backgrounds_;
};

// R-CNN's batches: random windows of objects and of background, each warped to a square.
class WindowBatches final : public ImageBatches {
 public:
  explicit WindowBatches(const LayerConfig& config)
      : ImageBatches(config, config.Get<proto::WindowDataParameter>().batch_size()) {
    const auto& settings = config.Get<proto::WindowDataParameter>();
    RequireSource(settings.source());
    ReadFrom(std::make_unique<WindowSource>(settings, config), config, /*transform=*/{});
  }
};

}  // namespace

void RegisterWindowDataLayer(LayerRegistry& registry) {
  AddSource<WindowBatches>(registry, "WindowData");
}

}  // namespace crema
