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

  // Returns a crop in fractions of the image, or nullopt to keep the image whole. `keeps_aspect`
  // makes the jitter preserve the image's aspect ratio.
  std::optional<Box> Draw(std::span<const GroundTruth> objects, bool keeps_aspect,
                          Draws& draws) const;

 private:
  std::optional<Box> Jitter(bool keeps_aspect, Draws& draws) const;

  proto::AnnotatedDataParameter settings_;
};

}  // namespace crema
