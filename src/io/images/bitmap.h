// Images as Caffe gets them from OpenCV: 8-bit grey, BGR or BGRA.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace crema {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;
inline constexpr int64_t kMaxImageSide = int64_t{1} << 20;
inline constexpr size_t kMaxImageBytes = size_t{1} << 29;

struct Bitmap {
  // Throws if the image would be empty, or would exceed the limits above.
  Bitmap(int64_t channels, int64_t height, int64_t width);

  uint8_t* row(int64_t y) {
    return reinterpret_cast<uint8_t*>(pixels.data()) + y * width * channels;
  }
  const uint8_t* row(int64_t y) const { return const_cast<Bitmap*>(this)->row(y); }

  // Resizes by bilinear interpolation, with half-pixel centres.
  Bitmap Resized(int64_t new_height, int64_t new_width) const;
  // Rotates and flips the image as an EXIF orientation, from 1 to 8, says.
  Bitmap Oriented(int orientation) const;
  Bitmap Cropped(int64_t top, int64_t left, int64_t new_height, int64_t new_width) const;
  // Returns the pixels in planar order: (channels, height, width).
  std::string Planes() const;

  int64_t channels, height, width;
  std::string pixels;  // Interleaved: (height, width, channels).
};

// The channels to decode to. Only kAsStored keeps alpha, so it may give 1, 3 or 4 channels.
enum class Colours { kAsStored, kGrey, kColour };

// The formats that DecodeImage reads, for messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, BMP, TIFF, WebP, PPM, PGM or PBM";

// Decodes an image file's bytes, and turns the image upright. Throws if the bytes are damaged.
Bitmap DecodeImage(std::string_view bytes, Colours colours);

// Like DecodeImage, but reads a file and names it in errors.
Bitmap ReadImage(const std::string& path, Colours colours);

// `type` is "jpg" or "png". The image is grey or has three channels.
std::string EncodeImage(const Bitmap& image, std::string_view type);

bool IsJpeg(std::string_view bytes);

// Whether the name has the extension of a supported image format, ignoring case.
bool HasImageExtension(std::string_view name);

}  // namespace crema
