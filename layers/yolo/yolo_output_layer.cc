#include <cmath>

#include "graph/layer_registry.h"
#include "layers/detection/detections.h"
#include "layers/yolo/yolo_head.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// YOLO's last step, on the host. Each bottom is a head. Boxes of all classes suppress each other,
// and the classes count from 1, as SSD's do.
class YoloOutput : public HostLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override {
    int64_t boxes = 0;
    for (const Shape& head : bottoms) {
      YoloHead::RequireShape(head, anchors_per_cell_, classes_);
      Require(head[0] == bottoms[0][0], "its bottoms have ", bottoms[0][0], " and ", head[0],
              " images");
      boxes += head[0] * anchors_per_cell_ * head.count(2);
    }
    return {{DetectionsShape(boxes)}};
  }

 protected:
  template <class Settings>
  YoloOutput(const LayerConfig& config, const Settings& settings)
      : classes_(FieldInRange("num_classes", settings.num_classes(), 1, 1 << 24)),
        anchors_per_cell_(FieldInRange("num_box", settings.num_box(), 1, 1 << 24)),
        least_score_(settings.confidence_threshold()),
        // Unlike in SSD, an overlap that equals the threshold suppresses.
        suppression_{
            std::nextafter(FieldInRange("nms_threshold", settings.nms_threshold(), 0, 1), -1.f)} {
    config.RequireTops(1, 1);
  }

  int64_t classes_, anchors_per_cell_;
  float least_score_;
  std::vector<std::vector<Anchor>> anchors_;  // The anchors of each bottom.

 private:
  // Appends the class and the score of each detection that a prediction gives. Gather adds the box.
  virtual void Propose(const YoloHead& head, int64_t prediction,
                       std::vector<ScoredBox>& found) const = 0;

  std::vector<Top> Compute(const Frame& f) const override {
    std::vector<std::vector<ScoredBox>> found(f.bottoms[0].shape[0]);
    for (size_t bottom = 0; bottom < f.bottoms.size(); ++bottom) {
      const std::vector<float> values = DownloadFloats(f.device, f.bottoms[bottom]);
      Require(std::ranges::none_of(values, [](float value) { return std::isnan(value); }),
              "a head has values that are not numbers");
      for (int64_t image = 0; image < std::ssize(found); ++image)
        Gather({values, f.bottoms[bottom].shape, image, classes_}, anchors_[bottom], found[image]);
    }
    for (std::vector<ScoredBox>& boxes : found) {
      KeepBest(boxes, boxes.size());
      boxes = suppression_.Apply(boxes, boxes.size());
    }
    return {DetectionsTop(found)};
  }

  void Gather(const YoloHead& head, const std::vector<Anchor>& anchors,
              std::vector<ScoredBox>& found) const {
    for (int64_t cell = 0; cell < head.cells(); ++cell) {
      for (int64_t anchor = 0; anchor < anchors_per_cell_; ++anchor) {
        const int64_t prediction = head.Prediction(anchor, cell);
        // No score is above its objectness.
        if (head.Sigmoid(prediction, YoloHead::kObjectness) < least_score_) continue;
        size_t next = found.size();
        Propose(head, prediction, found);
        for (; next < found.size(); ++next)
          found[next].box = head.Decode(prediction, anchors[anchor]);
      }
    }
  }

  Suppression suppression_;
};

// A box's score is objectness times the softmax of its best class.
class Yolov2Output final : public YoloOutput {
 public:
  using Settings = proto::YoloDetectionOutputParameter;

  explicit Yolov2Output(const LayerConfig& config) : YoloOutput(config, config.Get<Settings>()) {
    config.RequireBottoms(1, 2);
    const auto& settings = config.Get<Settings>();
    RequireField(settings.coords() == 4, "coords", "must be 4");
    anchors_.assign(config.bottoms(), Anchor::FromBiases(settings.biases()));
    RequireField(std::ssize(anchors_[0]) >= anchors_per_cell_, "biases",
                 "needs a pair for each of the ", anchors_per_cell_, " anchors");
  }

 private:
  void Propose(const YoloHead& head, int64_t prediction,
               std::vector<ScoredBox>& found) const override {
    const std::vector<float> chances = head.Softmax(prediction);
    const auto best = std::ranges::max_element(chances);
    const float score = *best * head.Sigmoid(prediction, YoloHead::kObjectness);
    if (score >= least_score_)
      found.push_back({{}, score, static_cast<int>(best - chances.begin()) + 1});
  }
};

// Each class scores objectness times its own sigmoid.
class Yolov3Output final : public YoloOutput {
 public:
  using Settings = proto::Yolov3DetectionOutputParameter;

  explicit Yolov3Output(const LayerConfig& config) : YoloOutput(config, config.Get<Settings>()) {
    config.RequireBottoms(1, LayerConfig::kAny);
    const auto& s = config.Get<Settings>();
    const int heads = config.bottoms();
    RequireField(!s.gaussian_box(), "gaussian_box", "is not implemented");
    RequireField(int64_t{s.mask_group_num()} == heads, "mask_group_num", "is ", s.mask_group_num(),
                 ", but the layer has ", heads, " bottoms");
    RequireField(s.anchors_scale_size() >= heads, "anchors_scale", "is needed for each bottom");
    RequireField(s.mask_size() == heads * anchors_per_cell_, "mask", "is needed ",
                 anchors_per_cell_, " times for each bottom");
    for (int head = 0; head < heads; ++head) {
      const auto stride =
          static_cast<float>(FieldInRange("anchors_scale", s.anchors_scale(head), 1, INT_MAX));
      const std::vector<Anchor> all = Anchor::FromBiases(s.biases(), stride);
      std::vector<Anchor>& own = anchors_.emplace_back();
      for (int i = 0; i < anchors_per_cell_; ++i) {
        const uint32_t pair = s.mask(head * s.mask_size() / heads + i);
        own.push_back(all[FieldInRange("mask", pair, 0, all.size() - 1)]);
      }
    }
  }

 private:
  void Propose(const YoloHead& head, int64_t prediction,
               std::vector<ScoredBox>& found) const override {
    const float objectness = head.Sigmoid(prediction, YoloHead::kObjectness);
    for (int c = 0; c < classes_; ++c) {
      const float score = objectness * head.Sigmoid(prediction, YoloHead::kFirstClass + c);
      if (score > least_score_) found.push_back({{}, score, c + 1});
    }
  }
};

}  // namespace

void RegisterYoloOutputLayer(LayerRegistry& registry) {
  registry.Add<Yolov2Output>("YoloDetectionOutput");
  registry.Add<Yolov3Output>("Yolov3DetectionOutput");
}

}  // namespace crema
