#include "layers/yolo/yolo_loss.h"

#include <cmath>
#include <numeric>

#include "backend/cpu/jobs.h"
#include "backend/launch.h"
#include "layers/yolo/yolo_loss_kernel.h"
#include "ops/host_values.h"

namespace crema {

YoloLoss::YoloLoss(const LayerConfig& config, uint32_t classes, uint32_t anchors, float threshold)
    : classes_(FieldInRange("num_class", classes, 1, 1 << 24)), threshold_(threshold) {
  config.RequireBottoms(2, 2);
  config.RequireTops(0, 1);
  FieldInRange("num", anchors, 1, 1 << 24);
}

Signature YoloLoss::Infer(std::span<const Shape> bottoms) const {
  YoloHead::RequireShape(bottoms[0], std::ssize(anchors_), classes_);
  const Shape& labels = bottoms[1];
  Require(labels.num_axes() > 1 && labels[0] == bottoms[0][0] &&
              labels[labels.num_axes() - 1] == YoloLabels::kRow,
          "the labels need the shape ", YoloLabels::ShapeFor(bottoms[0][0]),
          ", which AnnotatedData gives with yolo_data_type: 1, not ", labels);
  return {{{}}};
}

void YoloLoss::Forward(const Frame& f) const {
  const std::vector<float> values = DownloadFloats(f.device, f.bottoms[0]),
                           labels = DownloadFloats(f.device, f.bottoms[1]);
  const Shape& shape = f.bottoms[0].shape;
  const int64_t images = shape[0], rows = f.bottoms[1].shape.count(1);
  std::vector<float> gradient(values.size());
  std::vector<double> losses(images);
  cpu::RunJobs(images, [&](int64_t image) {
    const YoloHead head(values, shape, image, classes_);
    const auto errors = std::span(gradient).subspan(image * shape.count(1), shape.count(1));
    FindErrors(head, YoloLabels::Read(std::span(labels).subspan(image * rows, rows), classes_),
               errors);
    for (const double error : errors) losses[image] += error * error;
    Finish(head, errors);
    for (float& error : errors) error /= static_cast<float>(images);
  });
  f.device.Upload(f.workspaces[0].data, gradient.data(), f.workspaces[0].bytes());
  VisitReal(f.tops[0].dtype, [&]<class T>() {
    const auto loss = static_cast<T>(std::reduce(losses.begin(), losses.end()) / double(images));
    f.device.Upload(f.tops[0].data, &loss, sizeof loss);
  });
}

void YoloLoss::Backward(const Frame& f) const {
  VisitReal(f.tops[0].dtype, [&]<class T>() {
    ForEach(f.device, f.bottoms[0].count(),
            WeighGradient<T>{f.workspaces[0].as<float>(), f.top_diffs[0].as<T>(),
                             f.bottom_diffs[0].as<T>()});
  });
}

int64_t YoloLoss::CellOf(const YoloHead& head, const Object& object) {
  const auto along = [](float centre, int64_t size) {
    return std::min(static_cast<int64_t>(centre * static_cast<float>(size)), size - 1);
  };
  return along(object.y, head.rows) * head.columns + along(object.x, head.columns);
}

float YoloLoss::ShapeOverlap(const YoloHead& head, const Object& object, const Anchor& size) {
  return Overlap({0, 0, size.width, size.height},
                 {0, 0, object.width * static_cast<float>(head.columns),
                  object.height * static_cast<float>(head.rows)});
}

void YoloLoss::ForEachBackground(const YoloHead& head, std::span<const Object> objects,
                                 const std::function<void(int64_t)>& visit) const {
  for (int64_t anchor = 0; anchor < std::ssize(anchors_); ++anchor) {
    for (int64_t cell = 0; cell < head.cells(); ++cell) {
      const int64_t prediction = head.Prediction(anchor, cell);
      const Box box = head.Decode(prediction, anchors_[anchor]);
      const auto is_near = [&](const Object& each) {
        return Overlap(box, each.box()) > threshold_;
      };
      if (std::ranges::none_of(objects, is_near)) visit(prediction);
    }
  }
}

void YoloLoss::SetBoxErrors(const YoloHead& head, int64_t prediction, const Anchor& anchor,
                            const Object& object, float scale, std::span<float> errors) {
  const int64_t cell = CellOf(head, object), row = cell / head.columns,
                column = cell % head.columns;
  const auto across = static_cast<float>(head.columns), down = static_cast<float>(head.rows);
  const std::array differences = {
      head.Sigmoid(prediction, YoloHead::kX) - (object.x * across - static_cast<float>(column)),
      head.Sigmoid(prediction, YoloHead::kY) - (object.y * down - static_cast<float>(row)),
      head.Raw(prediction, YoloHead::kWidth) - std::log(object.width * across / anchor.width),
      head.Raw(prediction, YoloHead::kHeight) - std::log(object.height * down / anchor.height)};
  for (int i = 0; i < 4; ++i) errors[head.Index(prediction, i)] = scale * differences[i];
}

void YoloLoss::ApplySlope(const YoloHead& head, int64_t prediction, int64_t channel,
                          std::span<float> errors) {
  const float y = head.Sigmoid(prediction, channel);
  errors[head.Index(prediction, channel)] *= y * (1 - y);
}

}  // namespace crema
