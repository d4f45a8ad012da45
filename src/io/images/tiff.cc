// The first page of a TIFF, through libtiff's RGBA interface, which OpenCV also uses.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

// A strip or a tile may be as large as the largest image, at four 16-bit samples a pixel.
constexpr tmsize_t kMaxAllocation = 8 * kMaxImagePixels;

// A file in memory, with the first complaint that libtiff had about it.
struct TiffSource {
  static TiffSource& Of(thandle_t handle) { return *static_cast<TiffSource*>(handle); }

  static tmsize_t Read(thandle_t handle, void* to, tmsize_t count) {
    TiffSource& source = Of(handle);
    if (source.position >= source.bytes.size()) return 0;
    const size_t copied = source.bytes.copy(static_cast<char*>(to), count, source.position);
    source.position += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t Seek(thandle_t handle, toff_t offset, int from) {
    TiffSource& source = Of(handle);
    return source.position = offset + (from == SEEK_CUR   ? source.position
                                       : from == SEEK_END ? source.bytes.size()
                                                          : 0);
  }

  static int OnError(TIFF*, void* handle, const char*, const char* format, va_list arguments) {
    std::array<char, 256> text;
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (Of(handle).complaint.empty()) Of(handle).complaint = text.data();
    return 1;
  }

  // Most warnings are harmless. But the JPEG and fax decoders give no more than a warning when they
  // make up pixels, and so does libtiff when a tag, such as the palette, lies past the file's end.
  static int OnWarning(TIFF* tiff, void* handle, const char* module, const char* format,
                       va_list arguments) {
    const std::string_view name = module ? module : "";
    Of(handle).lost_a_tag |= std::string_view(format).starts_with("IO error");
    const bool lost_pixels = name == "JPEGLib" || name.starts_with("Fax");
    return lost_pixels ? OnError(tiff, handle, module, format, arguments) : 1;
  }

  std::unique_ptr<TIFF, decltype(&TIFFClose)> Open() {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxAllocation);
    return {TIFFClientOpenExt(
                "TIFF", "r", this, Read, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; },
                Seek, [](thandle_t) { return 0; },
                [](thandle_t handle) { return toff_t{Of(handle).bytes.size()}; }, Map,
                [](thandle_t, void*, toff_t) {}, options.get()),
            TIFFClose};
  }

  static int Map(thandle_t handle, void** start, toff_t* size) {
    *start = const_cast<char*>(Of(handle).bytes.data());
    *size = Of(handle).bytes.size();
    return 1;
  }

  std::string_view bytes;
  toff_t position = 0;
  std::string complaint;
  bool lost_a_tag = false;
};

int StoredChannels(const TIFFRGBAImage& page) {
  const bool is_grey =
      page.photometric == PHOTOMETRIC_MINISBLACK || page.photometric == PHOTOMETRIC_MINISWHITE;
  return is_grey ? 1 : page.samplesperpixel >= 4 ? 4 : 3;
}

}  // namespace

Bitmap DecodeTiff(std::string_view bytes, Colours colours) {
  TiffSource source{bytes};
  const auto tiff = source.Open();
  Require(tiff != nullptr, "is a damaged TIFF: ", source.complaint);
  Require(!source.lost_a_tag, "is a damaged TIFF: it is cut short");
  source.complaint.clear();  // libtiff has recovered from any other error in the tags.

  TIFFRGBAImage page{};
  std::array<char, 1024> refusal{};
  const bool is_known = TIFFRGBAImageBegin(&page, tiff.get(), /*stop on errors*/ 1, refusal.data());
  Require(is_known, "is a kind of TIFF that crema cannot read: ", refusal.data());
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> ends(&page, TIFFRGBAImageEnd);
  Bitmap image(ChannelsFor(colours, StoredChannels(page)), page.height, page.width);
  if (page.bitspersample == 16) WarnOfSixteenBits("TIFF");

  // libtiff flips but does not transpose, so it is asked for the rows as they are stored.
  page.req_orientation = page.orientation;
  std::vector<uint32_t> pixels(image.height * image.width);
  const bool is_read = TIFFRGBAImageGet(&page, pixels.data(), page.width, page.height);
  Require(is_read && source.complaint.empty(), "is a damaged TIFF: ", source.complaint);
  for (size_t i = 0; i < pixels.size(); ++i) {
    const uint32_t pixel = pixels[i];
    PutPixel(TIFFGetB(pixel), TIFFGetG(pixel), TIFFGetR(pixel), TIFFGetA(pixel), image.channels,
             image.row(0) + i * image.channels);
  }
  if (page.orientation != ORIENTATION_TOPLEFT) image = image.Oriented(page.orientation);
  return image;
}

}  // namespace crema
