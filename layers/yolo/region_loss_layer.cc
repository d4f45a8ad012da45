#include <cmath>

#include "layers/yolo/yolo_loss.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// YOLO v2's loss. Each object trains one anchor of its cell: the one whose shape fits best.
class RegionLossLayer final : public YoloLoss {
 public:
  explicit RegionLossLayer(const LayerConfig& config)
      : RegionLossLayer(config, config.Get<proto::RegionLossParameter>()) {}

 private:
  RegionLossLayer(const LayerConfig& config, const proto::RegionLossParameter& s)
      : YoloLoss(config, s.num_class(), s.num(), s.thresh()), settings_(s) {
    RequireField(s.coords() == 4, "coords", "must be 4");
    RequireField(s.softmax() != 0, "softmax", "must be 1");
    RequireField(s.softmax_tree().empty(), "softmax_tree", "is not implemented");
    RequireField(s.class_map().empty(), "class_map", "is not implemented");
    anchors_ = Anchor::FromBiases(s.biases());
    RequireField(anchors_.size() >= s.num(), "biases", "needs a pair for each of the ", s.num(),
                 " anchors");
    anchors_.resize(s.num());
  }

  int64_t BestAnchor(const YoloHead& head, const Object& object) const {
    std::vector<float> overlaps;
    for (Anchor size : anchors_) {
      const int64_t prediction = head.Prediction(std::ssize(overlaps), CellOf(head, object));
      if (settings_.bias_match() == 0) {
        size.width *= std::exp(head.Raw(prediction, YoloHead::kWidth));
        size.height *= std::exp(head.Raw(prediction, YoloHead::kHeight));
      }
      overlaps.push_back(ShapeOverlap(head, object, size));
    }
    return std::ranges::max_element(overlaps) - overlaps.begin();
  }

  void FindErrors(const YoloHead& head, std::span<const Object> objects,
                  std::span<float> errors) const override {
    const auto want_objectness = [&](int64_t prediction, float wanted, float scale) {
      errors[head.Index(prediction, YoloHead::kObjectness)] =
          scale * (head.Sigmoid(prediction, YoloHead::kObjectness) - wanted);
      ApplySlope(head, prediction, YoloHead::kObjectness, errors);
    };
    ForEachBackground(head, objects, [&](int64_t prediction) {
      want_objectness(prediction, 0, settings_.noobject_scale());
    });
    const bool rescores = settings_.rescore() != 0;
    for (const Object& object : objects) {
      const int64_t best = BestAnchor(head, object);
      const int64_t prediction = head.Prediction(best, CellOf(head, object));
      SetBoxErrors(head, prediction, anchors_[best], object,
                   settings_.coord_scale() * (rescores ? 1 : 2 - object.width * object.height),
                   errors);
      ApplySlope(head, prediction, YoloHead::kX, errors);
      ApplySlope(head, prediction, YoloHead::kY, errors);
      want_objectness(prediction,
                      rescores ? Overlap(head.Decode(prediction, anchors_[best]), object.box()) : 1,
                      settings_.object_scale());
      const std::vector<float> chances = head.Softmax(prediction);
      for (int c = 0; c < classes_; ++c) {
        errors[head.Index(prediction, YoloHead::kFirstClass + c)] =
            settings_.class_scale() * (chances[c] - float(c == object.label));
      }
    }
  }

  proto::RegionLossParameter settings_;
};

}  // namespace

void RegisterRegionLossLayer(LayerRegistry& registry) {
  registry.Add<RegionLossLayer>("RegionLoss");
}

}  // namespace crema
