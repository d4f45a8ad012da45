// PBM, PGM and PPM, in text and in binary.
#include <netpbm/pam.h>

#include <cstdio>
#include <memory>
#include <mutex>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

// As in OpenCV, 8-bit samples of the text formats are scaled to 0-255, but those of binary PGM and
// PPM are left as they are.
int ToByte(sample value, const pam& header) {
  if (header.maxval > UINT8_MAX) return static_cast<int>(value >> 8);
  const bool stretches = header.format != RPGM_FORMAT && header.format != RPPM_FORMAT;
  return static_cast<int>(stretches ? value * UINT8_MAX / header.maxval : value);
}

}  // namespace

Bitmap DecodeNetpbm(std::string_view bytes, Colours colours) {
  // libnetpbm ends the process after it reports an error, so the handler throws first.
  static std::once_flag installed;
  std::call_once(installed, pm_setusererrormsgfn,
                 [](const char* cause) { Fail("is a damaged PBM, PGM or PPM: ", cause); });

  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      fmemopen(const_cast<char*>(bytes.data()), bytes.size(), "rb"), std::fclose);
  if (!file) throw std::bad_alloc();
  pam header{};
  pnm_readpaminit(file.get(), &header, sizeof header);
  Require(int64_t{header.height} * header.width <= 8 * std::ssize(bytes),
          "is a damaged PBM, PGM or PPM: it is cut short");
  Bitmap image(ChannelsFor(colours, static_cast<int>(header.depth)), header.height, header.width);
  if (header.maxval > UINT8_MAX) WarnOfSixteenBits("PGM or PPM");

  const std::unique_ptr<tuple, decltype(&pm_freerow)> row(pnm_allocpamrow(&header), pm_freerow);
  for (int64_t y = 0; y < image.height; ++y) {
    pnm_readpamrow(&header, row.get());
    for (int64_t x = 0; x < image.width; ++x) {
      const auto at = [&](unsigned plane) {
        return ToByte(row.get()[x][plane % header.depth], header);
      };
      PutPixel(at(PAM_BLU_PLANE), at(PAM_GRN_PLANE), at(PAM_RED_PLANE), 0, image.channels,
               image.row(y) + x * image.channels);
    }
  }
  return image;
}

}  // namespace crema
