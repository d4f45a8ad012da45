#include <array>
#include <iomanip>

#include "layers/video/clips.h"

namespace crema {
namespace {

// A printf pattern with one whole number, and for optical flow a %c before that. It is the user's
// text, so printf itself never sees it.
class FramePattern {
 public:
  FramePattern(const std::string& pattern, bool is_flow) {
    std::string_view rest = pattern;
    const auto take_text = [&] {
      const std::string_view text = rest.substr(0, rest.find('%'));
      rest.remove_prefix(text.size());
      return std::string(text);
    };
    const auto take = [&](std::string_view start) {
      const bool is_there = rest.starts_with(start);
      if (is_there) rest.remove_prefix(start.size());
      return is_there;
    };
    before_axis_ = take_text();
    const bool has_axis = take("%c");
    before_number_ = take_text();
    bool has_number = take("%d");
    for (int digits = 1; digits <= 9 && !has_number; ++digits) {
      has_number = take(Text("%0", digits, 'd'));
      digits_ = digits;
    }
    after_ = take_text();
    RequireField(has_axis == is_flow && has_number && rest.empty(), "name_pattern", "must be like ",
                 is_flow ? "\"flow_%c_%05d.jpg\"" : "\"img_%05d.jpg\"", ", not ", Quoted(pattern));
  }

  std::string Name(std::string_view axis, int64_t number) const {
    return Text(before_axis_, axis, before_number_, std::setfill('0'), std::setw(digits_), number,
                after_);
  }

 private:
  std::string before_axis_, before_number_, after_;
  int digits_ = 1;
};

class TsnReader final : public ClipReader {
 public:
  explicit TsnReader(const LayerConfig& config)
      : ClipReader(config),
        is_flow_(settings_.modality() == proto::VideoDataParameter::FLOW),
        colours_(is_flow_ || settings_.grayscale() ? Colours::kGrey : Colours::kColour),
        pattern_(settings_.has_name_pattern() ? settings_.name_pattern()
                 : is_flow_                   ? "flow_%c_%04d.jpg"
                                              : "image_%04d.jpg",
                 is_flow_),
        ratios_(transform_.scale_ratios().begin(), transform_.scale_ratios().end()) {
    RequireField(!transform_.has_mean_file(), "mean_file",
                 "is not implemented for TSN's clips; use mean_value");
    const int64_t channels = settings_.num_segments() * settings_.new_length() *
                             (is_flow_                       ? 2
                              : colours_ == Colours::kColour ? 3
                                                             : 1);
    const int means = transform_.mean_value_size();
    RequireField(means == 0 || channels % means == 0, "mean_value", "is given ", means,
                 " times, which does not divide the ", channels, " channels");
    RequireField(crop_.height > 0 || (!transform_.multi_scale() && !transform_.fix_crop()),
                 "crop_size", "is missing");
    if (ratios_.empty()) ratios_ = {1, 0.875, 0.75, 0.66};
    for (const float ratio : ratios_) FieldInRange("scale_ratios", ratio, 1e-3, 1);
    FieldInRange("max_distort", transform_.max_distort(), 0, INT_MAX);
  }

  std::vector<SampleArray> Read(const ListedLine& line, const Random& random) const override {
    const std::vector<Bitmap> frames = ReadFrames(line, random.Fork(kSegments));
    Cutout cutout = UsualCutout(frames[0], random);
    const Cutout whole{0, 0, cutout.height, cutout.width, cutout.is_mirrored};
    if (training_ && transform_.multi_scale()) cutout = DrawSize(frames[0], random);
    if (training_ && transform_.fix_crop()) DrawFixedPlace(frames[0], random, cutout);

    SampleArray data{{std::ssize(frames) * frames[0].channels, whole.height, whole.width}};
    int64_t channel = 0;
    for (const Bitmap& frame : frames) {
      const Bitmap part = frame.Cropped(cutout.top, cutout.left, cutout.height, cutout.width)
                              .Resized(whole.height, whole.width);
      for (int64_t c = 0; c < part.channels; ++c, ++channel) {
        // Mirroring reverses the direction of the horizontal flow.
        const bool is_inverted = transform_.is_flow() && whole.is_mirrored && channel % 2 == 0;
        const float mean = MeanValue(channel), scale = transform_.scale();
        whole.Append(
            part, c,
            [&](float pixel, int64_t) {
              return ((is_inverted ? 255 - pixel : pixel) - mean) * scale;
            },
            data.values);
      }
    }
    return {std::move(data), {{1, 1, 1}, {static_cast<float>(line.Number(2))}}};
  }

 private:
  enum { kSize = 3, kPlace, kSegments };  // Indices of random draws. Cutout uses 0 to 2.

  std::vector<Bitmap> ReadFrames(const ListedLine& line, const Random& random) const {
    Require(line.Number(1) >= 1, "a video cannot have ", line.Number(1), " frames");
    const int64_t length = settings_.new_length(),
                  each = static_cast<int64_t>(line.Number(1)) / settings_.num_segments();
    const int64_t places = each - length + 1;
    std::vector<Bitmap> frames;
    for (int64_t segment = 0; segment < settings_.num_segments(); ++segment) {
      int64_t first = 1;
      if (places > 0)
        first += segment * each +
                 (training_ ? static_cast<int64_t>(random.Bits(segment) % places) : places / 2);
      for (int64_t number = first; number < first + length; ++number) {
        AddFrame(line, pattern_.Name(is_flow_ ? "x" : "", number), colours_, frames);
        if (is_flow_) AddFrame(line, pattern_.Name("y", number), colours_, frames);
      }
    }
    return frames;
  }

  // Draws a multi-scale crop, each side of which is a scale ratio times the frame's shorter side.
  Cutout DrawSize(const Bitmap& frame, const Random& random) const {
    const auto side = [&](int64_t index, int64_t wanted) {
      const auto size = static_cast<int64_t>(std::min(frame.height, frame.width) * ratios_[index]);
      return std::abs(size - wanted) < 3 ? wanted : std::max<int64_t>(size, 1);
    };
    std::vector<std::pair<int64_t, int64_t>> sizes;
    for (int64_t h = 0; h < std::ssize(ratios_); ++h) {
      for (int64_t w = 0; w < std::ssize(ratios_); ++w) {
        if (std::abs(h - w) <= transform_.max_distort())
          sizes.emplace_back(side(h, crop_.height), side(w, crop_.width));
      }
    }
    const auto [height, width] = sizes[random.Bits(kSize) % sizes.size()];
    return Cutout::Within(frame, height, width, /*is_random=*/true, /*may_mirror=*/false, random);
  }

  void DrawFixedPlace(const Bitmap& frame, const Random& random, Cutout& cutout) const {
    // Offsets (down, across), in quarters of the space around the crop. First come the corners and
    // the centre, then the middles of the edges, and then the centres of the quadrants.
    constexpr std::array<std::array<int, 2>, 13> kPlaces = {{{0, 0},
                                                             {0, 4},
                                                             {4, 0},
                                                             {4, 4},
                                                             {2, 2},
                                                             {0, 2},
                                                             {4, 2},
                                                             {2, 0},
                                                             {2, 4},
                                                             {1, 1},
                                                             {1, 3},
                                                             {3, 1},
                                                             {3, 3}}};
    const auto [down, across] =
        kPlaces[random.Bits(kPlace) % (transform_.more_fix_crop() ? 13 : 5)];
    cutout.top = (frame.height - cutout.height) / 4 * down;
    cutout.left = (frame.width - cutout.width) / 4 * across;
  }

  bool is_flow_;
  Colours colours_;
  FramePattern pattern_;
  std::vector<float> ratios_;
};

}  // namespace

std::unique_ptr<SampleReader> MakeTsnReader(const LayerConfig& config) {
  return std::make_unique<TsnReader>(config);
}

}  // namespace crema
