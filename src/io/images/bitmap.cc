#include "io/images/bitmap.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <mutex>
#include <vector>

#include "core/check.h"
#include "io/files.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

// An output lies between two inputs, `share` of the way to the second.
struct Between {
  int64_t first, second;
  float share;
};

Between Locate(int64_t index, int64_t outputs, int64_t inputs) {
  const double centre = (static_cast<double>(index) + 0.5) * inputs / outputs - 0.5;
  const double at = std::clamp(centre, 0.0, static_cast<double>(inputs - 1));
  const auto first = static_cast<int64_t>(at);
  return {first, std::min(first + 1, inputs - 1), static_cast<float>(at - first)};
}

using namespace std::string_view_literals;

// The compiler vectorises this if `channels` is an integral_constant.
void Deinterleave(const char* __restrict from, auto channels, int64_t area, char* __restrict to) {
  for (int64_t i = 0; i < area; ++i) {
    for (int64_t c = 0; c < channels; ++c) to[c * area + i] = from[channels * i + c];
  }
}

}  // namespace

Bitmap::Bitmap(int64_t channels, int64_t height, int64_t width)
    : channels(channels), height(height), width(width) {
  Require(height > 0 && width > 0 && std::max(height, width) <= kMaxImageSide &&
              height * width <= kMaxImagePixels,
          "an image of ", height, " by ", width, " is empty, or past the limit of ",
          kMaxImagePixels, " pixels and ", kMaxImageSide, " on a side");
  pixels.resize(channels * height * width);
}

Bitmap Bitmap::Resized(int64_t new_height, int64_t new_width) const {
  if (new_height == height && new_width == width) return *this;
  Bitmap resized(channels, new_height, new_width);
  std::vector<Between> columns(new_width);
  for (int64_t x = 0; x < new_width; ++x) columns[x] = Locate(x, new_width, width);
  for (int64_t y = 0; y < new_height; ++y) {
    const Between rows = Locate(y, new_height, height);
    const uint8_t *above = row(rows.first), *below = row(rows.second);
    uint8_t* out = resized.row(y);
    for (const Between& x : columns) {
      for (int64_t c = 0; c < channels; ++c) {
        const auto across = [&](const uint8_t* line) {
          const float left = line[x.first * channels + c], right = line[x.second * channels + c];
          return left + x.share * (right - left);
        };
        const float top = across(above),
                    rounded_up = top + rows.share * (across(below) - top) + 0.5f;
        *out++ = static_cast<uint8_t>(rounded_up);
      }
    }
  }
  return resized;
}

Bitmap Bitmap::Oriented(int orientation) const {
  const bool transposes = orientation > 4;
  const bool flips_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Bitmap upright(channels, transposes ? width : height, transposes ? height : width);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      int64_t to_y = flips_y ? height - 1 - y : y, to_x = flips_x ? width - 1 - x : x;
      if (transposes) std::swap(to_y, to_x);
      std::copy_n(row(y) + x * channels, channels, upright.row(to_y) + to_x * channels);
    }
  }
  return upright;
}

Bitmap Bitmap::Cropped(int64_t top, int64_t left, int64_t new_height, int64_t new_width) const {
  Bitmap part(channels, new_height, new_width);
  for (int64_t y = 0; y < new_height; ++y)
    std::copy_n(row(top + y) + left * channels, new_width * channels, part.row(y));
  return part;
}

std::string Bitmap::Planes() const {
  if (channels == 1) return pixels;
  std::string planes(pixels.size(), '\0');
  if (channels == 3) {
    Deinterleave(pixels.data(), std::integral_constant<int, 3>(), height * width, planes.data());
  } else {
    Deinterleave(pixels.data(), channels, height * width, planes.data());
  }
  return planes;
}

bool IsJpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }

bool HasImageExtension(std::string_view name) {
  constexpr std::array kExtensions = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png", ".bmp", ".dib",
                                      ".tif", ".tiff", ".webp", ".ppm",  ".pgm", ".pbm", ".pnm"};
  return std::ranges::any_of(kExtensions,
                             [&](const char* ending) { return boost::iends_with(name, ending); });
}

Bitmap DecodeImage(std::string_view bytes, Colours colours) {
  if (IsJpeg(bytes)) return DecodeJpeg(bytes, colours);
  if (bytes.starts_with("\x89PNG")) return DecodePng(bytes, colours);
  if (bytes.starts_with("BM")) return DecodeBmp(bytes, colours);
  // These are the signatures of TIFF and BigTIFF, in both byte orders.
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(start)) return DecodeTiff(bytes, colours);
  }
  if (bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP")
    return DecodeWebp(bytes, colours);
  if (bytes.size() >= 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6')
    return DecodeNetpbm(bytes, colours);
  Fail("is not a ", kImageFormats, " image");
}

void WarnOfSixteenBits(std::string_view format) {
  static std::once_flag warned;
  std::call_once(warned, [&] {
    LOG(WARNING) << "a " << format
                 << " has 16 bits for each value, of which only the upper 8 are kept";
  });
}

Bitmap ReadImage(const std::string& path, Colours colours) {
  const std::string bytes = ReadFile(path, kMaxImageBytes);
  return WithErrorContext(path, [&] { return DecodeImage(bytes, colours); });
}

std::string EncodeImage(const Bitmap& image, std::string_view type) {
  return type == "jpg" ? EncodeJpeg(image) : EncodePng(image);
}

}  // namespace crema
