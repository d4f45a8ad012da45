#include <iomanip>

#include "io/proto/binary_proto.h"
#include "io/proto/stored_blob.h"
#include "layers/video/clips.h"
#include "proto/blob.pb.h"

namespace crema {
namespace {

class C3dReader final : public ClipReader {
 public:
  explicit C3dReader(const LayerConfig& config) : ClipReader(config) {
    RequireField(settings_.use_image(), "use_image",
                 "must be true: crema does not implement the decoding of video files, "
                 "so save each one's frames as 000001.jpg and so on");
    const proto::TransformationParameter& t = transform_;
    RequireField(!t.fix_crop() && !t.multi_scale() && !t.is_flow(), "transform_param",
                 "has TSN's crops, but this is C3D's layer");
    RequireField(t.mean_value_size() <= 1 || t.mean_value_size() == 3, "mean_value",
                 "must be given once or three times");
    if (!t.has_mean_file()) return;
    RequireField(t.mean_value().empty(), "mean_value", "cannot stand beside mean_file");
    mean_file_ = config.Resolve(t.mean_file());
    proto::BlobProto stored;
    ReadBinaryProto(mean_file_, "a mean file", stored);
    WithErrorContext(mean_file_, [&] {
      UnpackRawData(stored);
      mean_shape_ = ShapeOf(stored);
      mean_.resize(mean_shape_.count());
      LoadValues(stored, {mean_.data(), mean_shape_});
    });
  }

  std::vector<SampleArray> Read(const ListedLine& line, const Random& random) const override {
    const int64_t length = settings_.new_length(), first = FirstFrame(line, random);
    std::vector<Bitmap> frames;
    for (int64_t i = 0; i < length; ++i)
      AddFrame(line,
               Text(std::setfill('0'), std::setw(6), first + i * settings_.sampling_rate(), ".jpg"),
               Colours::kColour, frames);
    const Shape clip{1, 3, length, frames[0].height, frames[0].width};
    Require(mean_file_.empty() || mean_shape_ == clip, mean_file_, " has shape ", mean_shape_,
            ", but the clip has ", clip);

    const Cutout cutout = UsualCutout(frames[0], random);
    SampleArray data{{3, length, cutout.height, cutout.width}};
    for (int64_t plane = 0; plane < 3 * length; ++plane) {
      const float* means = mean_.empty() ? nullptr : &mean_[plane * clip.count(3)];
      const float mean = MeanValue(plane / length), scale = transform_.scale();
      cutout.Append(
          frames[plane % length], plane / length,
          [&](float pixel, int64_t at) { return (pixel - (means ? means[at] : mean)) * scale; },
          data.values);
    }
    return {std::move(data), {{}, {static_cast<float>(line.Number(2))}}};
  }

 private:
  // The line's second word is the first frame or, with use_temporal_jitter, the number of frames.
  int64_t FirstFrame(const ListedLine& line, const Random& random) const {
    const auto given = static_cast<int64_t>(line.Number(1));
    if (!settings_.use_temporal_jitter()) return given;
    const int64_t span = int64_t{settings_.new_length()} * settings_.sampling_rate();
    Require(given >= span, "has ", given, " frames, but a clip needs ", span);
    return 1 + (training_ ? static_cast<int64_t>(random.Bits(3) % (given - span + 1)) : 0);
  }

  std::string mean_file_;
  Shape mean_shape_;
  std::vector<float> mean_;
};

}  // namespace

std::unique_ptr<SampleReader> MakeC3dReader(const LayerConfig& config) {
  return std::make_unique<C3dReader>(config);
}

}  // namespace crema
