#include <cmath>

#include "graph/layer_registry.h"
#include "layers/detection/boxes.h"
#include "layers/detection/host_layer.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// Faster R-CNN's region proposals, computed on the host. The first two bottoms are one image's
// scores and offsets, for each anchor at each cell. The third is (height, width, scale[, scale of
// the width]). A row of the top is (0, left, top, right, bottom), and a second top has the scores.
class ProposalLayer final : public HostLayer {
 public:
  explicit ProposalLayer(const LayerConfig& config)
      : settings_(config.Get<proto::ProposalParameter>()), has_scores_(config.tops() == 2) {
    config.RequireBottoms(3, 3);
    config.RequireTops(1, 2);
    RequireField(!settings_.ratio().empty(), "ratio", "is missing");
    RequireField(!settings_.scale().empty(), "scale", "is missing");
    FieldInRange("pre_nms_topn", settings_.pre_nms_topn(), 1, INT_MAX);
    FieldInRange("post_nms_topn", settings_.post_nms_topn(), 1, INT_MAX);
    const auto base = static_cast<float>(settings_.base_size());
    for (const float ratio : settings_.ratio()) {
      RequireField(ratio > 0, "ratio", "must be positive, not ", ratio);
      const float width = std::round(std::sqrt(base * base / ratio)),
                  height = std::round(width * ratio);
      for (const float scale : settings_.scale())
        anchors_.push_back({width * scale, height * scale});
    }
  }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& scores = bottoms[0];
    const int64_t anchors = std::ssize(anchors_);
    Require(scores.num_axes() == 4 && scores[0] == 1 && scores[1] == 2 * anchors, "with ", anchors,
            " anchors, the scores need the shape (1, ", 2 * anchors, ", height, width), not ",
            scores);
    Require(bottoms[1] == scores.With(1, 4 * anchors), "the offsets need the shape ",
            scores.With(1, 4 * anchors), ", not ", bottoms[1]);
    Require(bottoms[2].count() >= 3,
            "the third bottom needs the image's height, width and scale, but is ", bottoms[2]);
    Signature signature{{{settings_.post_nms_topn(), 5}}};
    if (has_scores_) signature.tops.push_back({settings_.post_nms_topn()});
    return signature;
  }

 private:
  struct Anchor {
    float width, height;
  };

  std::vector<Top> Compute(const Frame& f) const override {
    std::vector<ScoredBox> boxes = Candidates(f);
    KeepBest(boxes, settings_.pre_nms_topn());
    std::vector<float> rows, scores;
    const Suppression suppression{.threshold = settings_.nms_thresh(), .pixel = 1};
    for (const auto& [box, score, label] : suppression.Apply(boxes, settings_.post_nms_topn())) {
      rows.insert(rows.end(), {0, box.left, box.top, box.right, box.bottom});
      scores.push_back(score);
    }
    return {{{std::ssize(scores), 5}, rows}, {{std::ssize(scores)}, scores}};
  }

  std::vector<ScoredBox> Candidates(const Frame& f) const {
    const std::vector<float> scores = DownloadFloats(f.device, f.bottoms[0]),
                             offsets = DownloadFloats(f.device, f.bottoms[1]),
                             image = DownloadFloats(f.device, f.bottoms[2]);
    const int64_t columns = f.bottoms[0].shape[3], cells = f.bottoms[0].shape.count(2);
    const auto least = static_cast<float>(settings_.min_size());
    const float least_height = least * image[2],
                least_width = least * image[image.size() > 3 ? 3 : 2];
    // Returns an anchor's two ends along one axis, shifted, scaled and clipped to the image.
    const auto place = [&](int64_t cell, float length, float shift, float stretch, float limit) {
      const float centre = static_cast<float>(cell * settings_.feat_stride()) +
                           static_cast<float>(settings_.base_size()) / 2 + shift * length;
      const float half = length * std::exp(stretch) / 2;
      const auto inside = [&](float at) { return std::max(0.0f, std::min(at, limit - 1)); };
      return std::pair{inside(centre - half), inside(centre + half)};
    };
    std::vector<ScoredBox> boxes;
    for (int64_t cell = 0; cell < cells; ++cell) {
      for (size_t a = 0; a < anchors_.size(); ++a) {
        const float* d = &offsets[4 * a * cells + cell];
        const auto [left, right] =
            place(cell % columns, anchors_[a].width, d[0], d[2 * cells], image[1]);
        const auto [top, bottom] =
            place(cell / columns, anchors_[a].height, d[cells], d[3 * cells], image[0]);
        const float score = scores[(anchors_.size() + a) * cells + cell];
        const bool counts = right - left + 1 >= least_width && bottom - top + 1 >= least_height &&
                            !std::isnan(score);
        boxes.push_back({{left, top, right, bottom}, counts ? score : 0});
      }
    }
    return boxes;
  }

  proto::ProposalParameter settings_;
  bool has_scores_;
  std::vector<Anchor> anchors_;
};

}  // namespace

void RegisterProposalLayer(LayerRegistry& registry) { registry.Add<ProposalLayer>("Proposal"); }

}  // namespace crema
