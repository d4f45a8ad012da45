#include <cmath>

#include "graph/layer_registry.h"
#include "layers/detection/box_coder.h"
#include "layers/detection/detections.h"

namespace crema {
namespace {

// SSD's last step, on the host. It decodes each prior box's offsets, and runs NMS for each class.
// RefineDet adds two bottoms from its first stage: each prior's objectness, and offsets that move
// the priors first.
class DetectionOutputLayer final : public HostLayer {
 public:
  explicit DetectionOutputLayer(const LayerConfig& config)
      : settings_(config.Get<proto::DetectionOutputParameter>()),
        classes_(FieldInRange("num_classes", settings_.num_classes(), 1, INT_MAX)),
        coder_{settings_.code_type(), settings_.variance_encoded_in_target()} {
    config.RequireBottoms(3, 5);
    config.RequireTops(1, 1);
    const auto& nms = settings_.nms_param();
    suppression_ = {FieldInRange("nms_threshold", nms.nms_threshold(), 0, INFINITY),
                    FieldInRange("eta", nms.eta(), 0, 1)};
    if (nms.has_top_k() && nms.top_k() >= 0) class_limit_ = nms.top_k();
    if (settings_.keep_top_k() >= 0) image_limit_ = settings_.keep_top_k();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const int64_t boxes = Priors::Count(bottoms[2]);
    RequirePerPrior(bottoms, 0, location_classes() * 4, "offsets");
    RequirePerPrior(bottoms, 1, classes_, "scores");
    if (HasObjectness(bottoms)) RequirePerPrior(bottoms, 3, 2, "scores of objectness");
    if (bottoms.size() == 5) RequirePerPrior(bottoms, 4, 4, "offsets");
    RequireField(HasObjectness(bottoms) || !settings_.has_objectness_score(), "objectness_score",
                 "needs a fourth bottom, with two scores for each prior");
    const int64_t most = std::min(image_limit_, classes_ * std::min(boxes, class_limit_));
    return {{DetectionsShape(bottoms[0][0] * std::max<int64_t>(most, 1))}};
  }

 private:
  // In SSD a fourth bottom is the image, which that fork only draws on.
  static bool HasObjectness(std::span<const Shape> bottoms) {
    return bottoms.size() == 5 ||
           (bottoms.size() == 4 && (bottoms[3].num_axes() != 4 || bottoms[3].count(2) == 1));
  }

  std::vector<Top> Compute(const Frame& f) const override {
    const auto download = [&](size_t bottom, bool is_given = true) {
      return is_given ? DownloadFloats(f.device, f.bottoms[bottom]) : std::vector<float>();
    };
    const std::vector<float> offsets = download(0),
                             objectness = download(3, HasObjectness(Frame::ShapesOf(f.bottoms))),
                             refinements = download(4, f.bottoms.size() == 5);
    std::vector<float> scores = download(1);
    for (size_t i = 0; i < objectness.size() / 2; ++i) {
      if (objectness[2 * i + 1] >= settings_.objectness_score()) continue;
      std::fill_n(&scores[i * classes_], classes_, 0.f);
      scores[i * classes_] = 1;
    }

    const Priors given(f.device, f.bottoms[2]);
    Priors priors = given;
    const int64_t count = given.count();
    std::vector<std::vector<ScoredBox>> found(f.bottoms[0].shape[0]);
    for (int64_t image = 0; image < std::ssize(found); ++image) {
      for (int64_t i = 0; i < count && !refinements.empty(); ++i)
        priors.boxes[i] = coder_.Decode(&refinements[4 * (image * count + i)], given, i);
      found[image] = Detect(&offsets[image * count * location_classes() * 4],
                            &scores[image * count * classes_], priors);
    }
    return {DetectionsTop(found)};
  }

  int64_t location_classes() const { return settings_.share_location() ? 1 : classes_; }

  // Returns one image's detections, sorted by class and then by descending score.
  std::vector<ScoredBox> Detect(const float* offsets, const float* scores,
                                const Priors& priors) const {
    const float least =
        settings_.has_confidence_threshold() ? settings_.confidence_threshold() : -INFINITY;
    std::vector<ScoredBox> found;
    for (int label = 0; label < classes_; ++label) {
      if (label == settings_.background_label_id()) continue;
      std::vector<ScoredBox> candidates;
      for (int64_t i = 0; i < priors.count(); ++i) {
        const float score = scores[i * classes_ + label];
        if (!(score > least)) continue;
        const float* own = offsets + 4 * (i * location_classes() + label % location_classes());
        candidates.push_back({coder_.Decode(own, priors, i), score, label});
      }
      KeepBest(candidates, class_limit_);
      std::ranges::copy(suppression_.Apply(candidates, image_limit_), std::back_inserter(found));
    }
    KeepBest(found, image_limit_);
    std::ranges::stable_sort(found, {}, &ScoredBox::label);
    return found;
  }

  proto::DetectionOutputParameter settings_;
  int64_t classes_, class_limit_ = INT64_MAX, image_limit_ = INT64_MAX;
  BoxCoder coder_;
  Suppression suppression_{};
};

}  // namespace

void RegisterDetectionOutputLayer(LayerRegistry& registry) {
  registry.Add<DetectionOutputLayer>("DetectionOutput");
}

}  // namespace crema
