// The part of util/io.hpp that is about images. A reader logs a failure, and returns false or an
// empty cv::Mat. A height and a width of 0 keep the file's size.
#pragma once

#include "caffe/common.hpp"
#include "caffe/detail/image.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {
namespace detail {

bool TryReadFile(const string& file, string* bytes);
// Whether the file's extension is that of this image type.
bool HasImageType(const string& file, const string& type);

inline void StorePixels(const Image& image, Datum* datum) {
  datum->set_channels(image.channels);
  datum->set_height(image.height);
  datum->set_width(image.width);
  datum->set_data(image.Planes());
  datum->clear_float_data();
  datum->set_encoded(false);
}

inline Image DecodeRecord(const Datum& datum, Image::Colours colours) {
  CREMA_REQUIRE(datum.encoded()) << "the Datum is not encoded";
  return Image::Decode(datum.data(), colours);
}

inline bool DecodeInPlace(Datum* datum, Image::Colours colours) {
  if (!datum->encoded()) return false;
  StorePixels(DecodeRecord(*datum, colours), datum);
  return true;
}

}  // namespace detail

inline bool ReadFileToDatum(const string& file, int label, Datum* datum) {
  if (!detail::TryReadFile(file, datum->mutable_data())) return false;
  datum->set_label(label);
  datum->set_encoded(true);
  return true;
}
inline bool ReadFileToDatum(const string& file, Datum* datum) {
  return ReadFileToDatum(file, -1, datum);
}

// `encoding` is "jpg" or "png", or empty to store raw pixels.
inline bool ReadImageToDatum(const string& file, int label, int height, int width, bool is_color,
                             const string& encoding, Datum* datum) {
  const auto image = detail::Image::Read(file, height, width, detail::Image::ColoursOf(is_color));
  if (image.pixels.empty()) return false;
  datum->set_label(label);
  if (encoding.empty()) {
    detail::StorePixels(image, datum);
  } else if (height == 0 && width == 0 && detail::HasImageType(file, encoding)) {
    return ReadFileToDatum(file, label, datum);
  } else {
    datum->set_data(image.Encode(encoding));
    datum->set_encoded(true);
  }
  return true;
}
inline bool ReadImageToDatum(const string& file, int label, int height, int width, bool is_color,
                             Datum* datum) {
  return ReadImageToDatum(file, label, height, width, is_color, "", datum);
}
inline bool ReadImageToDatum(const string& file, int label, int height, int width, Datum* datum) {
  return ReadImageToDatum(file, label, height, width, true, datum);
}
inline bool ReadImageToDatum(const string& file, int label, bool is_color, Datum* datum) {
  return ReadImageToDatum(file, label, 0, 0, is_color, datum);
}
inline bool ReadImageToDatum(const string& file, int label, Datum* datum) {
  return ReadImageToDatum(file, label, true, datum);
}
inline bool ReadImageToDatum(const string& file, int label, const string& encoding, Datum* datum) {
  return ReadImageToDatum(file, label, 0, 0, true, encoding, datum);
}

// These decode the datum in place, and return whether it was encoded.
inline bool DecodeDatumNative(Datum* datum) {
  return detail::DecodeInPlace(datum, detail::Image::kAsStored);
}
inline bool DecodeDatum(Datum* datum, bool is_color) {
  return detail::DecodeInPlace(datum, detail::Image::ColoursOf(is_color));
}

#ifdef CREMA_CAFFE_HAS_OPENCV
inline cv::Mat ReadImageToCVMat(const string& file, int height, int width, bool is_color = true) {
  return detail::MatOf(
      detail::Image::Read(file, height, width, detail::Image::ColoursOf(is_color)));
}
inline cv::Mat ReadImageToCVMat(const string& file, bool is_color = true) {
  return ReadImageToCVMat(file, 0, 0, is_color);
}

inline cv::Mat DecodeDatumToCVMatNative(const Datum& datum) {
  return detail::MatOf(detail::DecodeRecord(datum, detail::Image::kAsStored));
}
inline cv::Mat DecodeDatumToCVMat(const Datum& datum, bool is_color) {
  return detail::MatOf(detail::DecodeRecord(datum, detail::Image::ColoursOf(is_color)));
}

inline void CVMatToDatum(const cv::Mat& image, Datum* datum) {
  detail::StorePixels(detail::ImageOf(image), datum);
}
#endif

}  // namespace caffe
