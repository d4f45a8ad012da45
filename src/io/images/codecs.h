// The decoders and encoders behind bitmap.h. Each decoder throws if the file is damaged.
#pragma once

#include "io/images/bitmap.h"

namespace crema {

Bitmap DecodeBmp(std::string_view bytes, Colours colours);
Bitmap DecodeJpeg(std::string_view bytes, Colours colours);
Bitmap DecodeNetpbm(std::string_view bytes, Colours colours);
Bitmap DecodePng(std::string_view bytes, Colours colours);
Bitmap DecodeTiff(std::string_view bytes, Colours colours);
Bitmap DecodeWebp(std::string_view bytes, Colours colours);
std::string EncodeJpeg(const Bitmap& image);
std::string EncodePng(const Bitmap& image);

// A JPEG before it is turned upright.
struct StoredJpeg {
  static StoredJpeg Decode(std::string_view bytes, Colours colours);

  Bitmap image;
  int orientation;  // From 1, which is upright, to 8.
  bool has_end_marker;
};

// Warns, once in a process, that an image of this format loses its lower 8 bits.
void WarnOfSixteenBits(std::string_view format);

inline int ChannelsFor(Colours colours, int stored_channels) {
  return colours == Colours::kAsStored ? stored_channels : colours == Colours::kGrey ? 1 : 3;
}

// Writes one pixel of 1, 3 or 4 channels. Grey has the weights of ITU-R BT.601, rounded to 14 bits
// as in OpenCV's decoders.
inline void PutPixel(int blue, int green, int red, int alpha, int64_t channels, uint8_t* to) {
  if (channels == 1) {
    to[0] = static_cast<uint8_t>((1868 * blue + 9617 * green + 4899 * red + (1 << 13)) >> 14);
    return;
  }
  to[0] = static_cast<uint8_t>(blue);
  to[1] = static_cast<uint8_t>(green);
  to[2] = static_cast<uint8_t>(red);
  if (channels == 4) to[3] = static_cast<uint8_t>(alpha);
}

}  // namespace crema
