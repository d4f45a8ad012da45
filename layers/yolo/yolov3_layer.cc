#include "layers/yolo/yolo_loss.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// YOLO v3's loss, for one head. An object trains the anchor whose shape fits it best among those of
// all heads, and any other whose IoU with it is above iou_thresh. `mask` says which anchors are
// this head's.
class Yolov3Layer final : public YoloLoss {
 public:
  explicit Yolov3Layer(const LayerConfig& config)
      : Yolov3Layer(config, config.Get<proto::Yolov3Parameter>()) {}

 private:
  Yolov3Layer(const LayerConfig& config, const proto::Yolov3Parameter& s)
      : YoloLoss(config, s.num_class(), s.num(), s.thresh()),
        settings_(s),
        all_anchors_(Anchor::FromBiases(
            s.biases(),
            static_cast<float>(FieldInRange("anchors_scale", s.anchors_scale(), 1, INT_MAX)))) {
    RequireField(!s.use_focal_loss(), "use_focal_loss", "is not implemented");
    RequireField(s.iou_loss() == proto::Yolov3Parameter::MSE, "iou_loss", "can only be MSE");
    RequireField(s.mask_size() == int64_t{s.num()}, "mask", "is needed for each of the ", s.num(),
                 " anchors");
    for (const uint32_t pair : s.mask())
      anchors_.push_back(all_anchors_[FieldInRange("mask", pair, 0, all_anchors_.size() - 1)]);
  }

  void FindErrors(const YoloHead& head, std::span<const Object> objects,
                  std::span<float> errors) const override {
    ForEachBackground(head, objects, [&](int64_t prediction) {
      errors[head.Index(prediction, YoloHead::kObjectness)] =
          head.Sigmoid(prediction, YoloHead::kObjectness);
    });
    for (const Object& object : objects) {
      const auto fit = [&](const Anchor& anchor) { return ShapeOverlap(head, object, anchor); };
      const int64_t best = std::ranges::max_element(all_anchors_, {}, fit) - all_anchors_.begin();
      for (int own = 0; own < settings_.mask_size(); ++own) {
        if (settings_.mask(own) == best || fit(anchors_[own]) > settings_.iou_thresh())
          Assign(head, own, object, errors);
      }
    }
  }

  void Assign(const YoloHead& head, int anchor, const Object& object,
              std::span<float> errors) const {
    const int64_t prediction = head.Prediction(anchor, CellOf(head, object));
    const auto want = [&](int64_t channel, float wanted, float scale) {
      errors[head.Index(prediction, channel)] =
          scale * (head.Sigmoid(prediction, channel) - wanted);
    };
    SetBoxErrors(head, prediction, anchors_[anchor], object,
                 settings_.coord_scale() * (2 - object.width * object.height), errors);
    want(YoloHead::kObjectness, 1, settings_.use_logic_gradient() ? settings_.object_scale() : 1);
    // If an earlier object has this prediction, only the new object's class is written.
    const bool is_shared =
        errors[head.Index(prediction, YoloHead::kFirstClass + object.label)] != 0;
    const float doubt = settings_.label_smooth_eps() / 2;
    for (int c = 0; c < classes_; ++c) {
      if (is_shared && c != object.label) continue;
      want(YoloHead::kFirstClass + c, c == object.label ? 1 - doubt : doubt,
           settings_.class_scale());
    }
  }

  void Finish(const YoloHead& head, std::span<float> errors) const override {
    if (!settings_.use_logic_gradient()) return;
    for (int64_t anchor = 0; anchor < std::ssize(anchors_); ++anchor) {
      for (int64_t channel = 0; channel < YoloHead::kFirstClass + classes_; ++channel) {
        if (channel == YoloHead::kWidth || channel == YoloHead::kHeight) continue;
        for (int64_t cell = 0; cell < head.cells(); ++cell)
          ApplySlope(head, head.Prediction(anchor, cell), channel, errors);
      }
    }
  }

  proto::Yolov3Parameter settings_;
  std::vector<Anchor> all_anchors_;
};

}  // namespace

void RegisterYolov3Layer(LayerRegistry& registry) { registry.Add<Yolov3Layer>("Yolov3"); }

}  // namespace crema
