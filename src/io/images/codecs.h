// The formats behind bitmap.h.
#pragma once

#include "io/images/bitmap.h"

namespace crema {

Bitmap DecodeBmp(std::string_view bytes, Colours colours);
Bitmap DecodeJpeg(std::string_view bytes, Colours colours);
Bitmap DecodePng(std::string_view bytes, Colours colours);
std::string EncodeJpeg(const Bitmap& image);
std::string EncodePng(const Bitmap& image);

// From 1, which is upright, to 8.
int JpegOrientation(std::string_view bytes);

inline int ChannelsFor(Colours colours, bool is_grey) {
  return colours == Colours::kGrey || (colours == Colours::kAsStored && is_grey) ? 1 : 3;
}

// Writes one pixel. Grey has the weights of ITU-R BT.601.
inline void PutPixel(int blue, int green, int red, int64_t channels, uint8_t* to) {
  if (channels == 1) {
    to[0] = static_cast<uint8_t>((114 * blue + 587 * green + 299 * red + 500) / 1000);
    return;
  }
  to[0] = static_cast<uint8_t>(blue);
  to[1] = static_cast<uint8_t>(green);
  to[2] = static_cast<uint8_t>(red);
}

}  // namespace crema
