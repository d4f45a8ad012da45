// Two forks have a "VideoData", and both read clips from folders of frames.
#pragma once

#include "layers/data/mean.h"
#include "layers/segmentation/listed_samples.h"
#include "proto/data.pb.h"

namespace crema {

class ClipReader : public SampleReader {
 protected:
  explicit ClipReader(const LayerConfig& config);

  // Adds the frame with this file name, from the line's folder. All frames must have one size.
  void AddFrame(const ListedLine& line, const std::string& name, Colours colours,
                std::vector<Bitmap>& frames) const;
  // Returns the crop and the mirroring that transform_param asks for.
  Cutout UsualCutout(const Bitmap& frame, const Random& random) const;
  // Returns a channel's mean_value. The list repeats if there are more channels than values.
  float MeanValue(int64_t channel) const;

  proto::VideoDataParameter settings_;
  proto::TransformationParameter transform_;
  CropSize crop_;
  bool training_;
};

// TSN's reader takes a clip from each of several segments, and stacks the frames as channels.
std::unique_ptr<SampleReader> MakeTsnReader(const LayerConfig& config);
// C3D's reader takes one clip, as (channels, frames, height, width).
std::unique_ptr<SampleReader> MakeC3dReader(const LayerConfig& config);

}  // namespace crema
