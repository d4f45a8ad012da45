// Two forks have a "VideoData", and both read clips from folders of frames.
#pragma once

#include "layers/data/mean.h"
#include "layers/segmentation/listed_samples.h"
#include "proto/data.pb.h"

namespace crema {

class ClipReader : public SampleReader {
 protected:
  explicit ClipReader(const LayerConfig& config);

  // Adds the frame with this file name, from the line's folder. All must have one size.
  void AddFrame(const ListedLine& line, const std::string& name, Colours colours,
                std::vector<Bitmap>& frames) const;
  // transform_param's crop and mirroring.
  Cutout UsualCutout(const Bitmap& frame, const Random& random) const;
  // The values are repeated as far as the channels go.
  float MeanValue(int64_t channel) const;

  proto::VideoDataParameter settings_;
  proto::TransformationParameter transform_;
  CropSize crop_;
  bool training_;
};

// A clip from each of several segments, with the frames side by side as channels.
std::unique_ptr<SampleReader> MakeTsnReader(const LayerConfig& config);
// One clip, as (channels, frames, height, width).
std::unique_ptr<SampleReader> MakeC3dReader(const LayerConfig& config);

}  // namespace crema
