#include <optional>

#include "graph/layer_registry.h"
#include "io/annotations/image_sizes.h"
#include "layers/annotated/fitting.h"
#include "layers/detection/detections.h"
#include "layers/ssd/ground_truth.h"
#include "proto/detection.pb.h"

namespace crema {
namespace {

// Says which detections are right. The top has a row (-1, class, objects, -1, -1) for each class,
// and then (image, class, score, true positive, false positive) for each detection.
class DetectionEvaluateLayer final : public HostLayer {
 public:
  explicit DetectionEvaluateLayer(const LayerConfig& config)
      : settings_(config.Get<proto::DetectionEvaluateParameter>()),
        classes_(FieldInRange("num_classes", settings_.num_classes(), 1, kMaxClasses)) {
    config.RequireBottoms(2, 2);
    config.RequireTops(1, 1);
    RequireField(settings_.overlap_threshold() > 0, "overlap_threshold", "must be positive");
    FieldInRange("overlap_threshold", settings_.overlap_threshold(), 0, 1);
    if (settings_.has_resize_param()) fitting_.emplace(settings_.resize_param());
    if (settings_.name_size_file().empty()) return;
    const std::string path = config.Resolve(settings_.name_size_file());
    try {
      sizes_ = ReadImageSizes(path);
    } catch (const Error& error) {
      FailField("name_size_file", error.what());
    }
  }

  bool needs_labels() const override { return true; }

  Signature Infer(std::span<const Shape> bottoms) const override {
    const Shape& detections = bottoms[0];
    Require(detections.num_axes() > 0 && detections[detections.num_axes() - 1] == kDetectionRow,
            "the detections need the shape (1, 1, boxes, 7), not ", detections);
    GroundTruth::RequireShape(bottoms[1]);
    Signature signature{{{1, 1, classes_ + detections.count() / kDetectionRow, kRow}}};
    if (!sizes_.empty()) signature.carried = {{1, 1}};
    return signature;
  }

 private:
  static constexpr int64_t kRow = 5, kMaxClasses = 1 << 24;

  std::vector<Top> Compute(const Frame& f) const override {
    auto objects = GroundTruth::Read(f.device, f.bottoms[1]);
    std::vector<float> counts(classes_), rows;
    for (const auto& [image, own] : objects) {
      for (const GroundTruth& object : own) {
        object.RequireClass(classes_, settings_.background_label_id());
        counts[object.label] += Counts(object) ? 1 : 0;
      }
    }
    for (int64_t label = 0; label < classes_; ++label) {
      if (label != settings_.background_label_id())
        rows.insert(rows.end(), {-1, float(label), counts[label], -1, -1});
    }

    int last_image = objects.empty() ? 0 : objects.rbegin()->first;
    std::map<std::pair<int, int>, std::vector<ScoredBox>> detections;  // By image and class.
    const std::vector<float> given = DownloadFloats(f.device, f.bottoms[0]);
    for (size_t first = 0; first < given.size(); first += kDetectionRow) {
      const float* row = &given[first];
      const int image = ReadIndex(row[0], "an image"), label = ReadIndex(row[1], "a class");
      last_image = std::max(last_image, image);
      if (image < 0 || label < 0) continue;
      Require(label < classes_ && label != int64_t{settings_.background_label_id()},
              "a detection has the class ", label, ", which is the background or past num_classes");
      Require(!std::isnan(row[2]), "a detection's score is not a number");
      detections[{image, label}].push_back({{row[3], row[4], row[5], row[6]}, row[2], label});
    }

    const uint64_t earlier = sizes_.empty() ? 0 : EarlierImages(f, last_image + 1);
    for (auto& [key, boxes] : detections) {
      KeepBest(boxes, boxes.size());
      Judge(key.first, boxes, objects[key.first],
            sizes_.empty() ? nullptr : &sizes_[(earlier + key.first) % sizes_.size()], rows);
    }
    return {{{1, 1, std::ssize(rows) / kRow, kRow}, rows}};
  }

  bool Counts(const GroundTruth& object) const {
    return !object.is_difficult || settings_.evaluate_difficult_gt();
  }

  // Returns the number of images before this batch. No bottom has the batch size as an axis, so the
  // layer carries the most images that it has seen in one batch.
  static uint64_t EarlierImages(const Frame& f, int images) {
    RunState state;
    f.device.Download(&state, f.run.state, sizeof state);
    const float batch = std::max(DownloadFloats(f.device, f.carried[0])[0], float(images));
    VisitReal(f.carried[0].dtype, [&]<class T>() {
      const T value = batch;
      f.device.Upload(f.carried[0].data, &value, sizeof value);
    });
    return (state.run * f.ranks.count + f.ranks.own) * static_cast<uint64_t>(batch);
  }

  Box InPixels(Box box, const ImageSize& size) const {
    if (fitting_) box = box.RelativeTo(fitting_->Placement(size.height, size.width));
    box = box.Clipped();
    const auto width = static_cast<float>(size.width), height = static_cast<float>(size.height);
    return {box.left * width, box.top * height, box.right * width, box.bottom * height};
  }

  // Appends a row for each detection. They are all of one class, in descending order of score. As
  // in VOC's own code, a detection is a false positive if its best object is already matched, and
  // overlaps in pixels include both edges.
  void Judge(int image, const std::vector<ScoredBox>& detections,
             const std::vector<GroundTruth>& objects, const ImageSize* size,
             std::vector<float>& rows) const {
    std::vector<bool> is_taken(objects.size());
    for (const auto& [box, score, label] : detections) {
      size_t best = 0;
      float most = 0;
      for (size_t i = 0; i < objects.size(); ++i) {
        if (objects[i].label != label) continue;
        const float overlap =
            size ? Overlap(InPixels(box, *size), InPixels(objects[i].box, *size), /*pixel=*/1)
                 : Overlap(box, objects[i].box);
        if (overlap > most) best = i;
        most = std::max(most, overlap);
      }
      const bool hits = most >= settings_.overlap_threshold();
      const bool counts = !hits || Counts(objects[best]), is_right = hits && !is_taken[best];
      if (hits) is_taken[best] = true;
      rows.insert(rows.end(), {float(image), float(label), score, float(counts && is_right),
                               float(counts && !is_right)});
    }
  }

  proto::DetectionEvaluateParameter settings_;
  int64_t classes_;
  std::optional<Fitting> fitting_;
  std::vector<ImageSize> sizes_;  // The sizes of the test images, in their order.
};

}  // namespace

void RegisterDetectionEvaluateLayer(LayerRegistry& registry) {
  registry.Add<DetectionEvaluateLayer>("DetectionEvaluate");
}

}  // namespace crema
