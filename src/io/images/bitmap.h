// Images as Caffe's OpenCV gives them: bytes, in grey, or in blue, green, red and perhaps alpha.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace crema {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;
inline constexpr int64_t kMaxImageSide = int64_t{1} << 20;
inline constexpr size_t kMaxImageBytes = size_t{1} << 29;

struct Bitmap {
  // Throws if it is empty, or past the limit.
  Bitmap(int64_t channels, int64_t height, int64_t width);

  uint8_t* row(int64_t y) {
    return reinterpret_cast<uint8_t*>(pixels.data()) + y * width * channels;
  }
  const uint8_t* row(int64_t y) const { return const_cast<Bitmap*>(this)->row(y); }

  // Bilinear, between the pixels' centres.
  Bitmap Resized(int64_t new_height, int64_t new_width) const;
  // Turned and flipped as an EXIF orientation, from 1 to 8, says.
  Bitmap Oriented(int orientation) const;
  Bitmap Cropped(int64_t top, int64_t left, int64_t new_height, int64_t new_width) const;
  // The pixels, one channel after another.
  std::string Planes() const;

  int64_t channels, height, width;
  std::string pixels;  // With a pixel's channels side by side.
};

// Only kAsStored keeps alpha. It gives 1, 3 or 4 channels.
enum class Colours { kAsStored, kGrey, kColour };

// The formats that DecodeImage reads, for messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, BMP, TIFF, WebP, PPM, PGM or PBM";

// From an image file's bytes, turned upright. It throws if they are damaged.
Bitmap DecodeImage(std::string_view bytes, Colours colours);

// The same from a file, which errors name.
Bitmap ReadImage(const std::string& path, Colours colours);

// `type` is "jpg" or "png". The image is grey or has three channels.
std::string EncodeImage(const Bitmap& image, std::string_view type);

bool IsJpeg(std::string_view bytes);

// Whether the name ends as those of images do, in either case.
bool HasImageExtension(std::string_view name);

}  // namespace crema
