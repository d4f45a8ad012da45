// The last layers of SSD and YOLO.
#include <cmath>

#include "layers/detection/prior_boxes.h"
#include "layers/yolo/yolo_head.h"
#include "onnx/export/exporters.h"
#include "onnx/export/exporters/boxes.h"

namespace crema::onnx {
namespace {

// Builds a detector's top (1, 1, rows, 7). `candidates` is (images, candidates, 6), with rows of
// (class, score, box), and `places` has the flat indices of those to keep. If the whole batch keeps
// none, each image gets one row, with its number and then -1s.
Name Detections(LayerWriter& w, const Name& candidates, const Name& places) {
  const auto numbered = [&](const Name& images, const Name& rows) {
    return w.Joined({w.Unsqueezed(w.AsFloats(images), 1), rows}, 1);
  };
  const Name found = numbered(w.Div(places, w.Sizes(candidates, 1, 2)),
                              w.Op("Gather", {w.Reshaped(candidates, {-1, 6}), places}));
  const Name is_empty = w.AsInts(w.Op("Equal", {w.Sizes(places, 0, 1), w.Ints({0})}));
  const Name blanks = w.Mul(is_empty, w.Sizes(candidates, 0, 1));
  const Name blank =
      numbered(w.Counting(blanks), w.Op("Expand", {w.Float(-1), w.Joined({blanks, w.Ints({6})})}));
  return w.Reshaped(w.Joined({found, blank}), {1, 1, -1, 7});
}

// See layers/detection/detection_output_layer.cc.
class SsdWriter {
 public:
  explicit SsdWriter(LayerWriter& w)
      : w_(w),
        s_(w.settings().detection_output_param()),
        priors_(w.shape(2).count(2) / 4),
        classes_(s_.num_classes()),
        box_sets_(s_.share_location() ? 1 : classes_) {
    const proto::NonMaximumSuppressionParameter& nms = s_.nms_param();
    RequireForm(nms.eta() == 1 || nms.nms_threshold() <= 0.5f, "a threshold that eta lowers");
    labels_ = Range(0, classes_);
    std::erase(labels_, s_.background_label_id());
    per_class_ =
        nms.has_top_k() && nms.top_k() >= 0 ? std::min<int64_t>(nms.top_k(), priors_) : priors_;
    per_image_ = std::ssize(labels_) * per_class_;
    kept_ = s_.keep_top_k() >= 0 ? std::min<int64_t>(s_.keep_top_k(), per_image_) : per_image_;
    RequireForm(kept_ > 0, "keeping no box");
    w.needs_fixed_size = true;
  }

  Name Write() {
    // The best scores and their priors' indices, each (images, labels, per_class), by falling
    // score.
    const Names best = w_.Ops("TopK", {ScoresByLabel(), w_.Ints({per_class_})}, 2, {{"axis", 2}});
    const Name &scores = best[0], boxes = BoxesOf(best[1]);
    SuppressionRule rule{s_.nms_param().nms_threshold(), kept_};
    if (s_.has_confidence_threshold()) rule.least_score = s_.confidence_threshold();
    const Name places = Survivors(w_, w_.Reshaped(boxes, {-1, per_class_, 4}),
                                  w_.Reshaped(scores, {-1, per_class_}), rule);

    const Name column = w_.Unsqueezed(scores, 3);
    const Name labels =
        w_.Op("Expand", {w_.Floats({std::ssize(labels_), 1, 1}, {labels_.begin(), labels_.end()}),
                         w_.Op("Shape", {column})});
    return Detections(w_, w_.Reshaped(w_.Joined({labels, column, boxes}, 3), {0, -1, 6}),
                      kept_ < per_image_ ? BestOfEachImage(scores, places) : places);
  }

 private:
  // In SSD a fourth bottom is the image, and in RefineDet each prior's objectness.
  bool has_objectness() const {
    return w_.bottoms() == 5 ||
           (w_.bottoms() == 4 && (w_.shape(3).num_axes() != 4 || w_.shape(3).count(2) == 1));
  }

  // Returns the scores as (images, labels, priors), without the background class.
  Name ScoresByLabel() {
    Name scores = w_.Reshaped(w_.bottom(1), {0, priors_, classes_});
    if (has_objectness()) {
      const Name objectness = Columns(w_, w_.Reshaped(w_.bottom(3), {0, priors_, 2}), 1, 2);
      std::vector<float> background(classes_);
      background[0] = 1;
      scores = w_.Op("Where", {w_.Op("Less", {objectness, w_.Float(s_.objectness_score())}),
                               w_.Floats({classes_}, background), scores});
    }
    return w_.Op("Gather", {w_.Transposed(scores, {0, 2, 1}), w_.Ints(labels_)}, {{"axis", 1}});
  }

  // Decodes boxes from their offsets and their priors.
  Name Decoded(const Name& offsets, const Name& priors, const Name& variances) {
    const Name d = s_.variance_encoded_in_target() ? offsets : w_.Mul(offsets, variances);
    if (s_.code_type() == proto::PriorBoxParameter::CORNER) return w_.Add(priors, d);
    const Name near = Columns(w_, priors, 0, 2), far = Columns(w_, priors, 2, 4),
               size = w_.Sub(far, near);
    if (s_.code_type() == proto::PriorBoxParameter::CORNER_SIZE)
      return w_.Add(priors, w_.Mul(d, w_.Joined({size, size}, -1)));
    const Name centres =
        w_.Add(w_.Affine(w_.Add(near, far), 0.5, 0), w_.Mul(Columns(w_, d, 0, 2), size));
    return CentredBoxes(w_, centres, w_.Mul(size, w_.Op("Exp", {Columns(w_, d, 2, 4)})));
  }

  // Returns the decoded box for each prior index in `chosen`, which is (images, labels, per_class).
  Name BoxesOf(const Name& chosen) {
    const Names given = w_.EqualParts(
        w_.Reshaped(w_.Sliced(w_.bottom(2), {0}, {0}, {1}), {2, priors_, 1, 4}), 0, 2);
    Name priors = given[0];
    if (w_.bottoms() == 5)
      priors = Decoded(w_.Reshaped(w_.bottom(4), {0, priors_, 1, 4}), priors, given[1]);
    const Name boxes =
        Decoded(w_.Reshaped(w_.bottom(0), {0, priors_, box_sets_, 4}), priors, given[1]);

    const Name images = w_.Reshaped(w_.Counting(w_.Sizes(chosen, 0, 1)), {-1, 1, 1});
    Name places = w_.Add(w_.Mul(images, w_.Int(priors_)), chosen);
    if (box_sets_ > 1)
      places = w_.Add(w_.Mul(places, w_.Int(box_sets_)), w_.Unsqueezed(w_.Ints(labels_), 1));
    return w_.Op("Gather", {w_.Reshaped(boxes, {-1, 4}), places});
  }

  // Applies keep_top_k: returns those `places` that are among their image's `kept_` best, in rising
  // order. Candidates that have been dropped are marked by a score of -∞.
  Name BestOfEachImage(const Name& scores, const Name& places) {
    const Name out = w_.Float(-INFINITY), all = w_.Reshaped(scores, {-1});
    const auto only = [&](const Name& like, const Name& where, const Name& values, int axis) {
      const Name none = w_.Op("Expand", {out, w_.Op("Shape", {like})});
      return w_.Op("ScatterElements", {none, where, values}, {{"axis", axis}});
    };
    const Name alive =
        w_.Reshaped(only(all, places, w_.Op("Gather", {all, places}), 0), {-1, per_image_});
    const Names best = w_.Ops("TopK", {alive, w_.Ints({kept_})}, 2, {{"axis", 1}});
    const Name kept = w_.Reshaped(only(alive, best[1], best[0], 1), {-1});
    return w_.Squeezed(w_.Op("NonZero", {w_.Op("Greater", {kept, out})}), 0);
  }

  LayerWriter& w_;
  const proto::DetectionOutputParameter& s_;
  int64_t priors_, classes_, box_sets_;
  Integers labels_;
  // The number of candidates for each class and for each image, and the most that an image keeps.
  int64_t per_class_, per_image_, kept_;
};

// Returns one head's boxes as (images, candidates, 6), with rows of (class, score, box). A box is a
// candidate only for its best class, because NMS would let that one suppress its other classes.
Name YoloCandidates(LayerWriter& w, const Name& head, std::span<const Anchor> anchors,
                    int64_t classes, bool has_softmax) {
  const int64_t channels = YoloHead::kFirstClass + classes;
  const Name x =
      w.Reshaped(w.Transposed(head, {0, 2, 3, 1}), {0, -1, std::ssize(anchors), channels});
  const auto sigmoid = [&](int64_t first, int64_t last) {
    return w.Op("Sigmoid", {Columns(w, x, first, last)});
  };
  const Name chances = has_softmax ? w.Softmax(Columns(w, x, YoloHead::kFirstClass, channels), 4, 3)
                                   : sigmoid(YoloHead::kFirstClass, channels);
  const Name labels = w.Affine(w.AsFloats(w.Op("ArgMax", {chances}, {{"axis", 3}})), 1, 1);
  const Name scores = w.Mul(w.Reduced("ReduceMax", chances, {3}),
                            sigmoid(YoloHead::kObjectness, YoloHead::kFirstClass));

  std::vector<float> sides;
  for (const Anchor& anchor : anchors) sides.insert(sides.end(), {anchor.width, anchor.height});
  const Name size = w.Sizes(head, 2, 4), grid = w.AsFloats(w.Reversed(size, 0, 2));
  const Name centres =
      w.Add(w.Unsqueezed(w.Cells(size), 1), sigmoid(YoloHead::kX, YoloHead::kWidth));
  const Name sizes = w.Mul(w.Op("Exp", {Columns(w, x, YoloHead::kWidth, YoloHead::kObjectness)}),
                           w.Floats({std::ssize(anchors), 2}, sides));
  const Name boxes = CentredBoxes(w, w.Div(centres, grid), w.Div(sizes, grid));
  return w.Reshaped(w.Joined({labels, scores, boxes}, 3), {0, -1, 6});
}

// Boxes of all classes suppress each other, even if their overlap only equals the threshold.
Name YoloDetections(LayerWriter& w, const Names& heads, float overlap, float least_score) {
  RequireForm(overlap > 0, "an nms_threshold of 0");
  const Name candidates = w.Joined(heads, 1);
  return Detections(
      w, candidates,
      Survivors(w, Columns(w, candidates, 2, 6), w.Picked(candidates, 2, 1),
                {.overlap = std::nextafter(overlap, -1.0f), .least_score = least_score}));
}

Names Yolov2Output(LayerWriter& w) {
  const proto::YoloDetectionOutputParameter& s = w.settings().yolo_detection_output_param();
  std::vector<Anchor> anchors = Anchor::FromBiases(s.biases());
  anchors.resize(s.num_box());
  Names heads = w.all_bottoms();
  for (Name& head : heads)
    head = YoloCandidates(w, head, anchors, s.num_classes(), /*has_softmax=*/true);
  // A box whose score equals the threshold is kept.
  return {YoloDetections(w, heads, s.nms_threshold(),
                         std::nextafter(s.confidence_threshold(), -INFINITY))};
}

Names Yolov3Output(LayerWriter& w) {
  const proto::Yolov3DetectionOutputParameter& s = w.settings().yolov3_detection_output_param();
  const auto per_head = static_cast<int>(s.num_box());
  Names heads = w.all_bottoms();
  for (int head = 0; head < w.bottoms(); ++head) {
    const std::vector<Anchor> all =
        Anchor::FromBiases(s.biases(), static_cast<float>(s.anchors_scale(head)));
    std::vector<Anchor> own(per_head);
    for (int i = 0; i < per_head; ++i) own[i] = all[s.mask(head * per_head + i)];
    heads[head] = YoloCandidates(w, heads[head], own, s.num_classes(), /*has_softmax=*/false);
  }
  return {YoloDetections(w, heads, s.nms_threshold(), s.confidence_threshold())};
}

Names PriorBox(LayerWriter& w) {
  w.needs_fixed_size = true;
  return {w.Floats(w.top_shape(),
                   PriorBoxes(w.settings().prior_box_param()).ValuesFor(w.shape(0), w.shape(1)))};
}

}  // namespace

void AddDetectionExporters(Exporters& exporters) {
  exporters["DetectionOutput"] = [](LayerWriter& w) { return Names{SsdWriter(w).Write()}; };
  exporters["PriorBox"] = PriorBox;
  exporters["YoloDetectionOutput"] = Yolov2Output;
  exporters["Yolov3DetectionOutput"] = Yolov3Output;
}

}  // namespace crema::onnx
