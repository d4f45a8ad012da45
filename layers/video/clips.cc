#include "layers/video/clips.h"

namespace crema {

ClipReader::ClipReader(const LayerConfig& config)
    : settings_(config.Get<proto::VideoDataParameter>()),
      transform_(config.Get<proto::TransformationParameter>()),
      crop_(transform_),
      training_(config.training()) {
  constexpr int kMaxFrames = 1 << 12;
  FieldInRange("new_length", settings_.new_length(), 1, kMaxFrames);
  FieldInRange("num_segments", settings_.num_segments(), 1, kMaxFrames / settings_.new_length());
  FieldInRange("sampling_rate", settings_.sampling_rate(), 1, kMaxFrames);
}

void ClipReader::AddFrame(const ListedLine& line, const std::string& name, Colours colours,
                          std::vector<Bitmap>& frames) const {
  Bitmap& frame = frames.emplace_back(line.ReadImage(line.words[0] + '/' + name, colours));
  if (settings_.new_height() > 0)
    frame = frame.Resized(settings_.new_height(), settings_.new_width());
  Require(frame.height == frames[0].height && frame.width == frames[0].width, name, " is ",
          frame.height, " by ", frame.width, ", but the clip's first frame is ", frames[0].height,
          " by ", frames[0].width);
}

Cutout ClipReader::UsualCutout(const Bitmap& frame, const Random& random) const {
  Require(crop_.height <= frame.height && crop_.width <= frame.width,
          "the crop is larger than the frames, which are ", frame.height, " by ", frame.width);
  return Cutout::Within(frame, crop_.height, crop_.width, training_, transform_.mirror(), random);
}

float ClipReader::MeanValue(int64_t channel) const {
  const auto& values = transform_.mean_value();
  return values.empty() ? 0 : values[channel % values.size()];
}

}  // namespace crema
