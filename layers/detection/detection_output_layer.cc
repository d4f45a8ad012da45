#include <array>
#include <cmath>

#include "graph/layer_registry.h"
#include "layers/detection/boxes.h"
#include "layers/detection/host_layer.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// SSD's last step, on the host. It moves each prior box by its offsets, and keeps the best of each
// class. A row of the top is (image, class, score, left, top, right, bottom).
class DetectionOutputLayer final : public HostLayer {
 public:
  explicit DetectionOutputLayer(const LayerConfig& config)
      : settings_(config.Get<proto::DetectionOutputParameter>()),
        classes_(FieldInRange("num_classes", settings_.num_classes(), 1, INT_MAX)) {
    // A fourth bottom is the image, which the fork only draws on.
    config.RequireBottoms(3, 4);
    config.RequireTops(1, 1);
    const auto& nms = settings_.nms_param();
    suppression_ = {FieldInRange("nms_threshold", nms.nms_threshold(), 0, INFINITY),
                    FieldInRange("eta", nms.eta(), 0, 1)};
    if (nms.has_top_k() && nms.top_k() >= 0) class_limit_ = nms.top_k();
    if (settings_.keep_top_k() >= 0) image_limit_ = settings_.keep_top_k();
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape &offsets = bottoms[0], &scores = bottoms[1], &priors = bottoms[2];
    Require(priors.num_axes() >= 3 && priors[1] == 2 && priors.count(2) % 4 == 0,
            "the priors need the shape (1, 2, 4·boxes), not ", priors);
    const int64_t boxes = priors.count(2) / 4;
    Require(offsets.num_axes() > 0 && offsets.count(1) == boxes * location_classes() * 4, boxes,
            " priors need ", boxes * location_classes() * 4,
            " offsets for each image, but the first bottom is ", offsets);
    Require(scores.num_axes() > 0 && scores[0] == offsets[0] && scores.count(1) == boxes * classes_,
            boxes, " priors need ", boxes * classes_,
            " scores for each image, but the second bottom is ", scores);
    const int64_t most = std::min(image_limit_, classes_ * std::min(boxes, class_limit_));
    return {{{1, 1, offsets[0] * std::max<int64_t>(most, 1), kRow}}};
  }

 private:
  static constexpr int64_t kRow = 7;

  std::vector<Top> Compute(const Frame& f) const override {
    const std::vector<float> offsets = DownloadFloats(f.device, f.bottoms[0]),
                             scores = DownloadFloats(f.device, f.bottoms[1]);
    std::vector<float> priors = DownloadFloats(f.device, f.bottoms[2]), rows;
    priors.resize(f.bottoms[2].shape.count(1));
    const int64_t images = f.bottoms[0].shape[0];
    for (int64_t image = 0; image < images; ++image) {
      for (const auto& [box, score, label] :
           Detect(&offsets[image * offsets.size() / images],
                  &scores[image * scores.size() / images], priors)) {
        rows.insert(rows.end(),
                    {float(image), float(label), score, box.left, box.top, box.right, box.bottom});
      }
    }
    // With nothing in the whole batch, each image has a row that says so.
    for (int64_t image = rows.empty() ? 0 : images; image < images; ++image) {
      rows.insert(rows.end(), {float(image), -1, -1, -1, -1, -1, -1});
    }
    return {{{1, 1, std::ssize(rows) / kRow, kRow}, rows}};
  }

  int64_t location_classes() const { return settings_.share_location() ? 1 : classes_; }

  Box Decode(const float* offsets, const float* prior, const float* variances) const {
    std::array<float, 4> d;
    for (int i = 0; i < 4; ++i)
      d[i] = settings_.variance_encoded_in_target() ? offsets[i] : offsets[i] * variances[i];
    const bool is_relative = settings_.code_type() != proto::PriorBoxParameter::CORNER;
    const float width = is_relative ? prior[2] - prior[0] : 1,
                height = is_relative ? prior[3] - prior[1] : 1;
    if (settings_.code_type() != proto::PriorBoxParameter::CENTER_SIZE) {
      return {prior[0] + d[0] * width, prior[1] + d[1] * height, prior[2] + d[2] * width,
              prior[3] + d[3] * height};
    }
    const float x = (prior[0] + prior[2]) / 2 + d[0] * width,
                y = (prior[1] + prior[3]) / 2 + d[1] * height;
    const float half_width = width * std::exp(d[2]) / 2, half_height = height * std::exp(d[3]) / 2;
    return {x - half_width, y - half_height, x + half_width, y + half_height};
  }

  // One image's boxes, by class and then by falling score.
  std::vector<ScoredBox> Detect(const float* offsets, const float* scores,
                                const std::vector<float>& priors) const {
    const int64_t boxes = std::ssize(priors) / 8;
    const float least =
        settings_.has_confidence_threshold() ? settings_.confidence_threshold() : -INFINITY;
    std::vector<ScoredBox> found;
    for (int label = 0; label < classes_; ++label) {
      if (label == settings_.background_label_id()) continue;
      std::vector<ScoredBox> candidates;
      for (int64_t i = 0; i < boxes; ++i) {
        const float score = scores[i * classes_ + label];
        if (!(score > least)) continue;
        const float* own = offsets + 4 * (i * location_classes() + label % location_classes());
        candidates.push_back({Decode(own, &priors[4 * i], &priors[4 * (boxes + i)]), score, label});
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
  Suppression suppression_{};
};

}  // namespace

void RegisterDetectionOutputLayer(LayerRegistry& registry) {
  registry.Add<DetectionOutputLayer>("DetectionOutput");
}

}  // namespace crema
