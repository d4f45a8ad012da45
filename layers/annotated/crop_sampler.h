#pragma once

#include <optional>
#include <span>

#include "graph/layer_config.h"
#include "layers/annotated/draws.h"
#include "layers/ssd/ground_truth.h"
#include "proto/annotation.pb.h"

namespace crema {

// Chooses the part of an image to train on, by SSD's batch samplers or else by YOLO's jitter.
class CropSampler {
 public:
  explicit CropSampler(const LayerConfig& config);

  // In fractions of the image, or nothing to keep it whole. `keeps_aspect` concerns the jitter.
  std::optional<Box> Draw(std::span<const GroundTruth> objects, bool keeps_aspect,
                          Draws& draws) const;

 private:
  std::optional<Box> Jitter(bool keeps_aspect, Draws& draws) const;

  proto::AnnotatedDataParameter settings_;
};

}  // namespace crema
