#pragma once

#include "graph/layer_registry.h"
#include "layers/yolo/yolo_head.h"
#include "layers/yolo/yolo_labels.h"

namespace crema {

// The base of YOLO's losses, whose bottoms are a head and its labels. As in Darknet they are
// defined by an error g for each value. The gradient is g / images, but the reported loss is Σ g² /
// images, of which that is not the true gradient. The work is done on the host.
class YoloLoss : public SimpleLayer {
 public:
  Signature Infer(std::span<const Shape> bottoms) const override;
  bool needs_labels() const override { return true; }
  // chooses_shapes lets this layer wait for the device. Unlike runs_on_host, it also has the layer
  // run again when a new plan needs its workspace.
  Traits traits(std::span<const Shape> /*bottoms*/) const override {
    return {.differentiable_bottoms = 1, .is_loss = true, .chooses_shapes = true};
  }
  std::vector<Shape> ChooseShapes(const Frame& /*frame*/) const override { return {{}}; }
  std::vector<Workspace> Workspaces(const Frame& f) const override {
    return {{f.bottoms[0].shape, DType::kFloat32}};
  }
  void Forward(const Frame& f) const override;
  void Backward(const Frame& f) const override;

 protected:
  using Object = YoloLabels::Object;

  YoloLoss(const LayerConfig& config, uint32_t classes, uint32_t anchors, float threshold);

  // The cell that holds the object's centre.
  static int64_t CellOf(const YoloHead& head, const Object& object);
  // Returns the IoU of the object and a box of `size` cells, when both have the same centre.
  static float ShapeOverlap(const YoloHead& head, const Object& object, const Anchor& size);
  // Calls visit(prediction) for each prediction whose box overlaps no object by more than the
  // threshold.
  void ForEachBackground(const YoloHead& head, std::span<const Object> objects,
                         const std::function<void(int64_t)>& visit) const;
  // Sets the errors of x and y, after their sigmoids, and those of the width and the height.
  static void SetBoxErrors(const YoloHead& head, int64_t prediction, const Anchor& anchor,
                           const Object& object, float scale, std::span<float> errors);
  // Multiplies one error by the slope of its sigmoid.
  static void ApplySlope(const YoloHead& head, int64_t prediction, int64_t channel,
                         std::span<float> errors);

  int64_t classes_;
  std::vector<Anchor> anchors_;  // This head's anchors, which the subclass sets.

 private:
  // Writes one image's errors. They start as zeros.
  virtual void FindErrors(const YoloHead& head, std::span<const Object> objects,
                          std::span<float> errors) const = 0;
  // Turns the errors into the gradient, once they have been counted in the loss.
  virtual void Finish(const YoloHead& /*head*/, std::span<float> /*errors*/) const {}

  float threshold_;
};

}  // namespace crema
