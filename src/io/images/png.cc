#include <png.h>

#include <algorithm>
#include <vector>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

// libpng's simple interface would apply gamma and blend alpha, which Caffe does not.
struct PngReader {
  explicit PngReader(std::string_view bytes) : unread(bytes) {
    png_set_read_fn(png, &unread, [](png_structp reader, png_bytep to, size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reader));
      if (count > rest.size()) png_error(reader, "it is cut short");
      std::copy_n(rest.data(), count, to);
      rest.remove_prefix(count);
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  std::string_view unread;
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* cause) { Fail("is a damaged PNG: ", cause); },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

}  // namespace

Bitmap DecodePng(std::string_view bytes, Colours colours) {
  const PngReader reader(bytes);
  png_structp png = reader.png;
  png_read_info(png, reader.info);
  const int type = png_get_color_type(png, reader.info);
  const bool is_grey = (type & PNG_COLOR_MASK_COLOR) == 0;
  // As in OpenCV, a transparent colour makes an alpha channel, but a transparent grey does not.
  const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0 ||
                         (!is_grey && png_get_valid(png, reader.info, PNG_INFO_tRNS) != 0);
  Bitmap image(ChannelsFor(colours, has_alpha ? 4
                                    : is_grey ? 1
                                              : 3),
               png_get_image_height(png, reader.info), png_get_image_width(png, reader.info));
  if (png_get_bit_depth(png, reader.info) == 16) {
    WarnOfSixteenBits("PNG");
    png_set_strip_16(png);
  }
  png_set_expand(png);
  if (image.channels < 4) png_set_strip_alpha(png);
  png_set_bgr(png);
  if (is_grey && image.channels > 1) png_set_gray_to_rgb(png);
  if (!is_grey && image.channels == 1)
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  Require(png_get_rowbytes(png, reader.info) == size_t(image.width * image.channels),
          "is a kind of PNG that crema cannot read");
  std::vector<png_bytep> rows(image.height);
  for (int64_t y = 0; y < image.height; ++y) rows[y] = image.row(y);
  png_read_image(png, rows.data());
  return image;
}

std::string EncodePng(const Bitmap& image) {
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.width),
                   .height = static_cast<png_uint_32>(image.height),
                   .format = image.channels == 1 ? png_uint_32{PNG_FORMAT_GRAY} : PNG_FORMAT_BGR,
                   .flags = PNG_IMAGE_FLAG_FAST};
  size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&header, bytes.data(), &size, 0, image.row(0), 0, nullptr)) {
    Fail("cannot be made a PNG: ", header.message);
  }
  bytes.resize(size);
  // Drops the sRGB chunk, which would make a reader weight the colours differently when it converts
  // to grey.
  constexpr size_t kAfterHeader = 33, kSrgbChunk = 13;
  if (bytes.compare(kAfterHeader + 4, 4, "sRGB") == 0) bytes.erase(kAfterHeader, kSrgbChunk);
  return bytes;
}

}  // namespace crema
