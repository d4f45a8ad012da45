#include <webp/decode.h>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {

Bitmap DecodeWebp(std::string_view bytes, Colours colours) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features;
  Require(WebPGetFeatures(data, bytes.size(), &features) == VP8_STATUS_OK,
          "is a damaged WebP: its header is wrong or cut short");
  Require(!features.has_animation, "is an animated WebP; save one frame of it");
  const bool keeps_alpha = colours == Colours::kAsStored && features.has_alpha;
  Bitmap image(keeps_alpha ? 4 : 3, features.height, features.width);
  const auto decode = keeps_alpha ? WebPDecodeBGRAInto : WebPDecodeBGRInto;
  Require(decode(data, bytes.size(), image.row(0), image.pixels.size(),
                 static_cast<int>(image.width * image.channels)) != nullptr,
          "is a damaged WebP: its pixels are wrong or cut short");
  if (colours != Colours::kGrey) return image;

  // For this format alone, OpenCV rounds the weights of BT.601 to 15 bits.
  Bitmap grey(1, image.height, image.width);
  for (size_t i = 0; i < grey.pixels.size(); ++i) {
    const uint8_t* bgr = image.row(0) + 3 * i;
    grey.row(0)[i] =
        static_cast<uint8_t>((3735 * bgr[0] + 19235 * bgr[1] + 9798 * bgr[2] + (1 << 14)) >> 15);
  }
  return grey;
}

}  // namespace crema
