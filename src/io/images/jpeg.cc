#include <libexif/exif-data.h>
#include <turbojpeg.h>

#include <memory>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

using Codec = std::unique_ptr<void, decltype(&tjDestroy)>;

constexpr int kQuality = 95;  // OpenCV's.

const uint8_t* Bytes(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// Real data sets are full of harmless warnings, such as stray bytes between segments. These mean
// that pixels were made up.
bool LostPixels(std::string_view warning) {
  return warning.starts_with("Premature") ||
         (warning.starts_with("Corrupt") && warning.find("extraneous") == std::string_view::npos);
}

void Check(int status, const Codec& codec) {
  if (status == 0) return;
  const std::string_view message = tjGetErrorStr2(codec.get());
  Require(tjGetErrorCode(codec.get()) == TJERR_WARNING && !LostPixels(message),
          "is a damaged JPEG: ", message);
}

}  // namespace

Bitmap DecodeJpeg(std::string_view bytes, Colours colours) {
  const Codec codec(tjInitDecompress(), tjDestroy);
  int width = 0, height = 0, subsampling = 0, space = 0;
  // This also fails for unusual subsampling, which decodes all the same.
  const int status = tjDecompressHeader3(codec.get(), Bytes(bytes), bytes.size(), &width, &height,
                                         &subsampling, &space);
  if (width == 0) Check(status, codec);
  Require(width > 0, "is a damaged JPEG: it is cut short");
  const auto decode = [&](Bitmap& into, int format) {
    Check(tjDecompress2(codec.get(), Bytes(bytes), bytes.size(), into.row(0), width, 0, height,
                        format, TJFLAG_LIMITSCANS),
          codec);
  };
  Bitmap image(ChannelsFor(colours, space == TJCS_GRAY), height, width);
  if (space != TJCS_CMYK && space != TJCS_YCCK) {
    decode(image, image.channels == 1 ? TJPF_GRAY : TJPF_BGR);
    return image;
  }
  Bitmap inks(4, height, width);  // Stored inverted, so 255 is no ink.
  decode(inks, TJPF_CMYK);
  for (int64_t i = 0; i < image.height * image.width; ++i) {
    const uint8_t* ink = inks.row(0) + 4 * i;
    const auto light = [&](int c) { return ink[3] - (255 - ink[c]) * ink[3] / 256; };
    PutPixel(light(2), light(1), light(0), image.channels, image.row(0) + i * image.channels);
  }
  return image;
}

int JpegOrientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(Bytes(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

std::string EncodeJpeg(const Bitmap& image) {
  const Codec codec(tjInitCompress(), tjDestroy);
  const bool is_grey = image.channels == 1;
  const int width = static_cast<int>(image.width), height = static_cast<int>(image.height);
  const int subsampling = is_grey ? TJSAMP_GRAY : TJSAMP_420;
  size_t size = tjBufSize(width, height, subsampling);
  std::string bytes(size, '\0');
  auto* to = reinterpret_cast<uint8_t*>(bytes.data());
  if (tjCompress2(codec.get(), image.row(0), width, 0, height, is_grey ? TJPF_GRAY : TJPF_BGR, &to,
                  &size, subsampling, kQuality, TJFLAG_NOREALLOC | TJFLAG_ACCURATEDCT) != 0) {
    Fail("cannot be made a JPEG: ", tjGetErrorStr2(codec.get()));
  }
  return bytes.substr(0, size);
}

}  // namespace crema
