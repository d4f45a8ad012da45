// Uncompressed Windows bitmaps, of 1, 4, 8, 24 or 32 bits for each pixel.
#include <array>

#include "core/check.h"
#include "core/shape.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

constexpr int64_t kFileHeader = 14, kLeastInfoHeader = 40;
constexpr int64_t kUncompressed = 0, kMasked = 3;

}  // namespace

Bitmap DecodeBmp(std::string_view bytes, Colours colours) {
  const auto number = [&](int64_t at, int size) {
    Require(at + size <= std::ssize(bytes), "is a BMP that is cut short");
    uint32_t value = 0;
    for (int i = size; i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[at + i]);
    return int64_t{value};
  };
  const int64_t start = number(10, 4), info_size = number(14, 4), bits = number(28, 2),
                compression = number(30, 4);
  const int64_t width = static_cast<int32_t>(number(18, 4));
  const int64_t signed_height = static_cast<int32_t>(number(22, 4)),
                height = std::abs(signed_height);
  const bool has_palette = bits == 1 || bits == 4 || bits == 8;
  const bool has_usual_masks = compression == kMasked && bits == 32 && number(54, 4) == 0xff0000 &&
                               number(58, 4) == 0xff00 && number(62, 4) == 0xff;
  Require(info_size >= kLeastInfoHeader && (has_palette || bits == 24 || bits == 32) &&
              (compression == kUncompressed || has_usual_masks),
          "is a compressed or unusual BMP; save it as a PNG");

  std::array<int64_t, 256> palette{};
  bool is_grey = has_palette;
  if (has_palette) {
    const int64_t most = int64_t{1} << bits, given = number(46, 4);
    for (int64_t i = 0; i < (given > 0 && given < most ? given : most); ++i) {
      palette[i] = number(kFileHeader + info_size + 4 * i, 3);
      is_grey &= palette[i] == palette[i] % 256 * 0x010101;
    }
  }
  const int64_t stride = RoundUp(width * bits, 32) / 8;
  Require(width > 0 && height <= (std::ssize(bytes) - start + 3) / stride,
          "is a BMP that is cut short");
  Bitmap image(ChannelsFor(colours, is_grey), height, width);
  for (int64_t y = 0; y < height; ++y) {
    const int64_t line = start + stride * (signed_height < 0 ? y : height - 1 - y);
    for (int64_t x = 0; x < width; ++x) {
      const int64_t at = line + x * bits / 8;
      const auto colour = static_cast<int>(
          has_palette ? palette[number(at, 1) >> (8 - bits - x * bits % 8) & ((1 << bits) - 1)]
                      : number(at, 3));
      PutPixel(colour & 255, colour >> 8 & 255, colour >> 16, image.channels,
               image.row(y) + x * image.channels);
    }
  }
  return image;
}

}  // namespace crema
