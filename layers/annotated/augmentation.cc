#include "layers/annotated/augmentation.h"

#include <cmath>
#include <cstring>

#include "core/check.h"

namespace crema {
namespace {

constexpr int kBatchesOfOneSize = 10;
constexpr float kMaxExpandRatio = 100;

float Share(int64_t part, int64_t whole) {
  return static_cast<float>(part) / static_cast<float>(whole);
}

int64_t Scaled(int64_t size, float factor) {
  return static_cast<int64_t>(static_cast<float>(size) * factor);
}

}  // namespace

Augmentation::Augmentation(const LayerConfig& config)
    : settings_(config.Get<proto::TransformationParameter>()),
      training_(config.training()),
      distortion_(settings_.distort_param()),
      sampler_(config),
      fittings_(settings_.resize_param().begin(), settings_.resize_param().end()),
      crop_(settings_) {
  FieldInRange("emit_overlap", settings_.emit_constraint().emit_overlap(), 0, 1);
  FieldInRange("prob", settings_.expand_param().prob(), 0, 1);
  FieldInRange("max_expand_ratio", settings_.expand_param().max_expand_ratio(), 1, kMaxExpandRatio);
  double total = 0;
  for (const Fitting& fitting : fittings_)
    total += FieldInRange("prob", fitting.settings().prob(), 0, 1);
  RequireField(fittings_.size() <= 1 || std::abs(total - 1) < 1e-3, "resize_param",
               "is given several times, so their prob must add up to 1, not ", total);
}

int Augmentation::ChooseSize(uint64_t batch, const Random& random) const {
  // Records fork the layer's random numbers with indices from the bottom of the 64-bit range, and
  // epochs from the top. An index from the middle collides with neither.
  float rest = random.Fork(uint64_t{1} << 63).Uniform(batch / kBatchesOfOneSize);
  int size = 0;
  for (; size + 1 < std::ssize(fittings_); ++size) {
    rest -= fittings_[size].settings().prob();
    if (rest < 0) break;
  }
  return size;
}

// Expansion and crop sampling only move a window, so no pixel outside the final one is processed.
Cropping Augmentation::Apply(AnnotatedImage& annotated, int size, const Random& random) const {
  auto& [image, objects] = annotated;
  Draws draws(random);
  Window window{0, 0, image.height, image.width};
  Expand(window, objects, draws);

  const Fitting* fitting = fittings_.empty() ? nullptr : &fittings_[size];
  const bool pads =
      fitting && fitting->settings().resize_mode() == Fitting::Settings::FIT_LARGE_SIZE_AND_PAD;
  if (const std::optional<Box> drawn = sampler_.Draw(objects, pads, draws)) {
    const Box crop = drawn->Clipped();
    Emit(objects, crop);
    window = {window.top + Scaled(window.height, crop.top),
              window.left + Scaled(window.width, crop.left),
              std::max<int64_t>(1, Scaled(window.height, crop.height())),
              std::max<int64_t>(1, Scaled(window.width, crop.width()))};
  }
  image = Distorted(std::move(image), window, draws);

  if (fitting) {
    const Box whole = Box{0, 0, 1, 1}.RelativeTo(fitting->Placement(image.height, image.width));
    for (GroundTruth& object : objects) object.box = object.box.Clipped().RelativeTo(whole);
    image = fitting->Apply(image, draws);
  }
  return CropAndMirror(annotated, draws);
}

void Augmentation::Expand(Window& window, std::vector<GroundTruth>& objects, Draws& draws) const {
  const proto::ExpansionParameter& expansion = settings_.expand_param();
  if (expansion.max_expand_ratio() < 1.01f || !draws.Happens(expansion.prob())) return;
  const float ratio = draws.Between(1, expansion.max_expand_ratio());
  const int64_t height = Scaled(window.height, ratio), width = Scaled(window.width, ratio);
  const int64_t top = -Scaled(height - window.height, draws.Between(0, 1)),
                left = -Scaled(width - window.width, draws.Between(0, 1));
  Emit(objects, {Share(left, window.width), Share(top, window.height),
                 Share(left + width, window.width), Share(top + height, window.height)});
  window = {top, left, height, width};
}

// Returns the window's contents: the distorted image, on a canvas filled with mean_value.
Bitmap Augmentation::Distorted(Bitmap image, const Window& window, Draws& draws) const {
  const int64_t top = std::max<int64_t>(window.top, 0), left = std::max<int64_t>(window.left, 0);
  const int64_t height = std::min(window.top + window.height, image.height) - top,
                width = std::min(window.left + window.width, image.width) - left;
  const bool is_seen = height > 0 && width > 0;
  if (is_seen) {
    if (height < image.height || width < image.width)
      image = image.Cropped(top, left, height, width);
    distortion_.Apply(image, draws);
    if (height == window.height && width == window.width) return image;
  }

  const int64_t channels = image.channels;
  const int means = settings_.mean_value_size();
  Bitmap canvas(channels, window.height, window.width);
  for (int c = 0; c < channels && means > 0; ++c) {
    const int64_t mean = std::clamp(std::lrint(settings_.mean_value(c % means)), 0L, 255L);
    for (int64_t x = 0; x < canvas.width; ++x) canvas.row(0)[x * channels + c] = mean;
  }
  for (int64_t y = 1; y < canvas.height; ++y)
    std::memcpy(canvas.row(y), canvas.row(0), canvas.width * channels);
  for (int64_t y = 0; y < height && is_seen; ++y) {
    std::memcpy(canvas.row(top - window.top + y) + (left - window.left) * channels, image.row(y),
                width * channels);
  }
  return canvas;
}

Cropping Augmentation::CropAndMirror(AnnotatedImage& annotated, Draws& draws) const {
  auto& [image, objects] = annotated;
  const int64_t height = crop_.height > 0 ? crop_.height : image.height,
                width = crop_.width > 0 ? crop_.width : image.width;
  Require(height <= image.height && width <= image.width, "is ", image.height, " by ", image.width,
          ", which is less than the crop of ", height, " by ", width);
  const auto offset = [&](int64_t slack) {
    return static_cast<int>(training_ ? draws.Below(slack + 1) : slack / 2);
  };
  const Sample sample{offset(image.height - height), offset(image.width - width),
                      settings_.mirror() && draws.Happens(0.5f)};
  Emit(objects,
       {Share(sample.left, image.width), Share(sample.top, image.height),
        Share(sample.left + width, image.width), Share(sample.top + height, image.height)});
  const Shape whole{image.channels, image.height, image.width};
  if (crop_.height > 0) image = image.Cropped(sample.top, sample.left, height, width);
  for (GroundTruth& object : objects) {
    const Box box = object.box;
    if (sample.mirrored) object.box = {1 - box.right, box.top, 1 - box.left, box.bottom};
  }
  return {whole, sample};
}

void Augmentation::Emit(std::vector<GroundTruth>& objects, const Box& window) const {
  const proto::EmitConstraint& constraint = settings_.emit_constraint();
  const auto is_allowed = [&](const Box& box) {
    if (!settings_.has_emit_constraint()) return true;
    if (constraint.emit_type() == proto::EmitConstraint::MIN_OVERLAP)
      return Intersection(box, window).Area() / box.Area() > constraint.emit_overlap();
    return box.centre_x() >= window.left && box.centre_x() <= window.right &&
           box.centre_y() >= window.top && box.centre_y() <= window.bottom;
  };
  std::erase_if(objects, [&](const GroundTruth& object) { return !is_allowed(object.box); });
  for (GroundTruth& object : objects) object.box = object.box.RelativeTo(window).Clipped();
  std::erase_if(objects, [](const GroundTruth& object) { return !(object.box.Area() > 0); });
}

}  // namespace crema
