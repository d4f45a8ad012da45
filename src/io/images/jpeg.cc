// These three headers must stay in this order, because each needs the one before it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/check.h"
#include "io/images/codecs.h"

namespace crema {
namespace {

using namespace std::string_view_literals;

constexpr int kQuality = 95;    // OpenCV's default.
constexpr int kMaxScans = 500;  // Real files have about ten, and each is a sweep over the image.
constexpr int kExifMarker = JPEG_APP0 + 1;

std::string MessageOf(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message;
  codec->err->format_message(codec, message.data());
  return message.data();
}

// Returns the EXIF orientation, from 1 to 8, or 0 if the marker has none.
int OrientationIn(const jpeg_marker_struct& marker) {
  const std::string_view bytes(reinterpret_cast<const char*>(marker.data), marker.data_length);
  if (!bytes.starts_with("Exif\0\0"sv)) return 0;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(marker.data, marker.data_length), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < 2) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  const ExifLong orientation = entry->format == EXIF_FORMAT_LONG && entry->size >= 4
                                   ? exif_get_long(entry->data, order)
                                   : exif_get_short(entry->data, order);
  return orientation <= 8 ? static_cast<int>(orientation) : 0;
}

class JpegReader {
 public:
  JpegReader() {
    codec_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr codec) { Fail("is a damaged JPEG: ", MessageOf(codec)); };
    errors_.emit_message = [](j_common_ptr codec, int level) {
      if (level < 0) static_cast<JpegReader*>(codec->client_data)->OnWarning();
    };
    jpeg_create_decompress(&codec_);
    codec_.client_data = this;
    codec_.progress = &progress_;
    progress_.progress_monitor = [](j_common_ptr codec) {
      Require(reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number <= kMaxScans,
              "is past the limit of ", kMaxScans, " scans in a JPEG");
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&codec_); }

  StoredJpeg Read(std::string_view bytes, Colours colours) {
    jpeg_mem_src(&codec_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_save_markers(&codec_, kExifMarker, UINT16_MAX);
    jpeg_read_header(&codec_, TRUE);
    Bitmap image(ChannelsFor(colours, codec_.num_components == 1 ? 1 : 3), codec_.image_height,
                 codec_.image_width);
    ReadPixels(image);
    // Markers may follow the pixels.
    while (!jpeg_input_complete(&codec_)) jpeg_consume_input(&codec_);
    Require(has_end_marker_ || HasEveryScan(), "is a damaged JPEG: it is cut short");
    int orientation = 0;
    for (const auto* marker = codec_.marker_list; marker && orientation == 0; marker = marker->next)
      orientation = OrientationIn(*marker);
    return {std::move(image), std::max(orientation, 1), has_end_marker_};
  }

 private:
  // Real data sets are full of harmless warnings, such as for stray bytes between segments. Only
  // those that mean made-up pixels are errors.
  void OnWarning() {
    switch (errors_.msg_code) {
      case JWRN_JPEG_EOF:
        has_end_marker_ = false;
        return;
      case JWRN_EXTRANEOUS_DATA:
        // Stray bytes with no end marker after them are filler, as in an unfinished download.
        Require(has_end_marker_, "is a damaged JPEG: it is cut short");
        return;
      case JWRN_ADOBE_XFORM:
      case JWRN_BOGUS_PROGRESSION:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return;
      default:
        errors_.error_exit(reinterpret_cast<j_common_ptr>(&codec_));
    }
  }

  void ReadPixels(Bitmap& image) {
    const bool has_inks = codec_.num_components == 4;
    codec_.out_color_space = has_inks              ? JCS_CMYK
                             : image.channels == 1 ? JCS_GRAYSCALE
                                                   : JCS_EXT_BGR;
    jpeg_start_decompress(&codec_);
    std::vector<uint8_t> inks(has_inks ? 4 * image.width : 0);
    for (int64_t y = 0; y < image.height; ++y) {
      JSAMPROW row = has_inks ? inks.data() : image.row(y);
      jpeg_read_scanlines(&codec_, &row, 1);
      for (int64_t x = 0; has_inks && x < image.width; ++x) {
        const uint8_t* ink = &inks[4 * x];  // Stored inverted, so 255 is no ink.
        const auto light = [&](int c) { return ink[3] - (255 - ink[c]) * ink[3] / 256; };
        PutPixel(light(2), light(1), light(0), 0, image.channels,
                 image.row(y) + x * image.channels);
      }
    }
  }

  // libjpeg warns if a file is truncated inside a Huffman scan, but not between two scans. An
  // arithmetic-coded scan may end early by design, so only the end marker shows that it is whole.
  bool HasEveryScan() const {
    if (codec_.arith_code) return false;
    for (int c = 0; c < codec_.num_components; ++c) {
      if (!codec_.comp_info[c].quant_table) return false;  // A component's first scan sets it.
      const auto is_exact = [](int missing_bits) { return missing_bits == 0; };
      if (codec_.progressive_mode && !std::ranges::all_of(codec_.coef_bits[c], is_exact))
        return false;
    }
    return true;
  }

  jpeg_decompress_struct codec_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  bool has_end_marker_ = true;
};

struct JpegWriter {
  JpegWriter() {
    codec.err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr failed) {
      Fail("cannot be made a JPEG: ", MessageOf(failed));
    };
    jpeg_create_compress(&codec);
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() {
    jpeg_destroy_compress(&codec);
    std::free(bytes);
  }

  jpeg_compress_struct codec{};
  jpeg_error_mgr errors{};
  uint8_t* bytes = nullptr;
  size_t size = 0;
};

}  // namespace

StoredJpeg StoredJpeg::Decode(std::string_view bytes, Colours colours) {
  return JpegReader().Read(bytes, colours);
}

Bitmap DecodeJpeg(std::string_view bytes, Colours colours) {
  StoredJpeg stored = StoredJpeg::Decode(bytes, colours);
  return stored.orientation == 1 ? std::move(stored.image)
                                 : stored.image.Oriented(stored.orientation);
}

std::string EncodeJpeg(const Bitmap& image) {
  JpegWriter writer;
  jpeg_compress_struct& codec = writer.codec;
  jpeg_mem_dest(&codec, &writer.bytes, &writer.size);
  codec.image_width = static_cast<JDIMENSION>(image.width);
  codec.image_height = static_cast<JDIMENSION>(image.height);
  codec.input_components = static_cast<int>(image.channels);
  codec.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_EXT_BGR;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, kQuality, TRUE);
  jpeg_start_compress(&codec, TRUE);
  for (int64_t y = 0; y < image.height; ++y) {
    auto* row = const_cast<JSAMPROW>(image.row(y));
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  return {reinterpret_cast<const char*>(writer.bytes), writer.size};
}

}  // namespace crema
