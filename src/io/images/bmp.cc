// Decodes Windows and OS/2 bitmaps: paletted ones, plain or run-length encoded, and those with 16
// to 32 bits a pixel. The libraries that read all of these either make up the pixels of a truncated
// file, or link dozens of other libraries.
#include <boost/endian/conversion.hpp>

#include <algorithm>
#include <array>
#include <bit>

#include "core/check.h"
#include "core/shape.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

constexpr int64_t kFileHeader = 14, kOs2Header = 12, kInfoHeader = 40, kHeaderWithAlpha = 56;
enum Compression : uint32_t { kPlain, kRuns8, kRuns4, kMasked };

class BmpReader {
 public:
  explicit BmpReader(std::string_view bytes)
      : bytes_(bytes), start_(Number<4>(10)), header_size_(Number<4>(kFileHeader)) {
    const bool is_os2 = header_size_ == kOs2Header;
    width_ = is_os2 ? int64_t{Number<2>(18)} : static_cast<int32_t>(Number<4>(18));
    const int64_t height = is_os2 ? int64_t{Number<2>(20)} : static_cast<int32_t>(Number<4>(22));
    height_ = std::abs(height);
    is_top_down_ = height < 0;
    bits_ = static_cast<int>(Number<2>(is_os2 ? 24 : 28));
    compression_ = is_os2 ? kPlain : Number<4>(30);
    Require((is_os2 || header_size_ >= kInfoHeader) && IsKnown(),
            "is a kind of BMP that crema cannot read; save it as a PNG");
    has_palette() ? ReadPalette(is_os2 ? 0 : Number<4>(46), is_os2 ? 3 : 4) : ReadMasks();
  }

  Bitmap Read(Colours colours) const {
    const bool has_runs = compression_ == kRuns4 || compression_ == kRuns8;
    // Some writers leave the padding off the last row.
    Require(width_ > 0 && (has_runs || height_ <= (std::ssize(bytes_) - start_ + 3) / stride()),
            "is a damaged BMP: it is cut short");
    Bitmap image(ChannelsFor(colours, channels_), height_, width_);
    has_runs ? ReadRuns(image) : ReadRows(image);
    return image;
  }

 private:
  template <int Size>
  uint32_t Number(int64_t at) const {
    Require(at + Size <= std::ssize(bytes_), "is a damaged BMP: it is cut short");
    return boost::endian::endian_load<uint32_t, Size, boost::endian::order::little>(
        reinterpret_cast<const uint8_t*>(bytes_.data()) + at);
  }

  bool has_palette() const { return bits_ == 1 || bits_ == 4 || bits_ == 8; }
  int64_t stride() const { return RoundUp(width_ * bits_, 32) / 8; }

  bool IsKnown() const {
    if (compression_ == kRuns4 || compression_ == kRuns8)
      return bits_ == (compression_ == kRuns4 ? 4 : 8);
    if (bits_ == 16 || bits_ == 32) return compression_ == kPlain || compression_ == kMasked;
    return compression_ == kPlain && (has_palette() || bits_ == 24);
  }

  void ReadPalette(int64_t given, int64_t entry_size) {
    const int64_t most = int64_t{1} << bits_;
    channels_ = 1;
    for (int64_t i = 0; i < (given > 0 && given < most ? given : most); ++i) {
      palette_[i] = Number<3>(kFileHeader + header_size_ + entry_size * i);
      if (palette_[i] != palette_[i] % 256 * 0x010101) channels_ = 3;
    }
  }

  void ReadMasks() {
    if (compression_ != kMasked) {
      if (bits_ == 16) masks_ = {0x1f, 0x3e0, 0x7c00, 0};
      return;
    }
    const int64_t at = kFileHeader + kInfoHeader;
    masks_ = {Number<4>(at + 8), Number<4>(at + 4), Number<4>(at),
              header_size_ >= kHeaderWithAlpha ? Number<4>(at + 12) : 0xff000000};
    Require(masks_[0] && masks_[1] && masks_[2], "is a damaged BMP: a colour has no bits");
    if (bits_ == 32) channels_ = 4;
  }

  // As in OpenCV, the fields of 16-bit pixels are shifted up, and those of wider ones are scaled.
  int Field(uint32_t pixel, uint32_t mask) const {
    if (mask == 0) return UINT8_MAX;
    const uint64_t value = (pixel & mask) >> std::countr_zero(mask),
                   most = mask >> std::countr_zero(mask);
    if (most == UINT8_MAX) return static_cast<int>(value);
    return static_cast<int>(bits_ == 16 ? (value << 8) / (most + 1) : value * UINT8_MAX / most);
  }

  // `line` counts rows in the file's order.
  void Put(uint32_t pixel, int64_t line, int64_t x, Bitmap& image) const {
    PutPixel(Field(pixel, masks_[0]), Field(pixel, masks_[1]), Field(pixel, masks_[2]),
             Field(pixel, masks_[3]), image.channels,
             image.row(is_top_down_ ? line : height_ - 1 - line) + x * image.channels);
  }

  // Returns the colour of pixel `x`, in a run of packed palette indices that begins at byte
  // `first`.
  uint32_t PaletteColour(int64_t first, int64_t x) const {
    return palette_[Number<1>(first + x * bits_ / 8) >> (8 - bits_ - x * bits_ % 8) &
                    ((1 << bits_) - 1)];
  }

  void ReadRows(Bitmap& image) const {
    for (int64_t line = 0; line < height_; ++line) {
      const int64_t first = start_ + line * stride();
      for (int64_t x = 0; x < width_; ++x) {
        const int64_t at = first + x * bits_ / 8;
        Put(has_palette() ? PaletteColour(first, x)
            : bits_ == 16 ? Number<2>(at)
            : bits_ == 24 ? Number<3>(at)
                          : Number<4>(at),
            line, x, image);
      }
    }
  }

  // Each pair of bytes is a count and a value to repeat, or a zero and an escape.
  void ReadRuns(Bitmap& image) const {
    enum Escape { kEndOfLine, kEndOfImage, kJump };  // Any other code counts literal pixels.
    // Pixels that the runs skip get the palette's first colour.
    for (int64_t x = 0; x < width_; ++x) Put(palette_[0], is_top_down_ ? 0 : height_ - 1, x, image);
    for (int64_t y = 1; y < height_; ++y) std::copy(image.row(0), image.row(1), image.row(y));
    int64_t at = start_, line = 0, x = 0;
    const auto put = [&](uint32_t colour) {
      // Some writers encode a row's padding too.
      Require(x * bits_ < 8 * stride(), "is a damaged BMP: a run goes past the end of its row");
      if (x < width_) Put(colour, line, x, image);
      ++x;
    };
    while (line < height_ && (line < height_ - 1 || x < width_)) {
      const int64_t count = Number<1>(at), code = Number<1>(at + 1);
      at += 2;
      if (count > 0) {
        for (int64_t i = 0; i < count; ++i) put(PaletteColour(at - 1, i % (8 / bits_)));
      } else if (code == kEndOfLine) {
        x = 0;
        ++line;
      } else if (code == kEndOfImage) {
        return;
      } else if (code == kJump) {
        x += Number<1>(at++);
        line += Number<1>(at++);
      } else {
        for (int64_t i = 0; i < code; ++i) put(PaletteColour(at, i));
        at += RoundUp(code * bits_, 16) / 8;
      }
    }
  }

  std::string_view bytes_;
  int64_t start_, header_size_, width_, height_;
  bool is_top_down_;
  int bits_, channels_ = 3;
  uint32_t compression_;
  std::array<uint32_t, 256> palette_{};
  std::array<uint32_t, 4> masks_ = {0xff, 0xff00, 0xff0000, 0};  // Blue, green, red and alpha.
};

}  // namespace

Bitmap DecodeBmp(std::string_view bytes, Colours colours) { return BmpReader(bytes).Read(colours); }

}  // namespace crema
