// crema's image codecs, for util/io.hpp and DataTransformer. A failure throws.
#pragma once

#include <string>

// The functions that take or give a cv::Mat exist wherever OpenCV's headers do. They are inline, so
// they suit any version of it.
#if defined(USE_OPENCV) || __has_include(<opencv2/core/core.hpp>)
#define CREMA_CAFFE_HAS_OPENCV
#include <opencv2/core/core.hpp>
// OpenCV 4 moved CV_LOAD_IMAGE_COLOR and similar constants to this header.
#if !defined(CV_LOAD_IMAGE_COLOR) && __has_include(<opencv2/imgcodecs/legacy/constants_c.h>)
#include <opencv2/imgcodecs/legacy/constants_c.h>
#endif
#endif

#include "caffe/detail/checks.hpp"

namespace caffe {
namespace detail {

// An 8-bit image, grey or BGR, with interleaved channels.
struct Image {
  enum Colours { kAsStored, kGrey, kColour };

  static Colours ColoursOf(bool is_color) { return is_color ? kColour : kGrey; }
  static Image Decode(const std::string& bytes, Colours colours);
  // On failure, Read logs the error and returns an image with no pixels. A height or width of 0
  // keeps the file's size.
  static Image Read(const std::string& file, int height, int width, Colours colours);

  std::string Encode(const std::string& type) const;
  // Returns the pixels one channel after another, as a Datum stores them.
  std::string Planes() const;

  int channels, height, width;
  std::string pixels;
};

#ifdef CREMA_CAFFE_HAS_OPENCV
inline cv::Mat MatOf(const Image& image) {
  if (image.pixels.empty()) return {};
  char* pixels = const_cast<char*>(image.pixels.data());
  return cv::Mat(image.height, image.width, CV_8UC(image.channels), pixels).clone();
}

inline Image ImageOf(const cv::Mat& mat) {
  CREMA_REQUIRE(!mat.empty() && mat.depth() == CV_8U) << "the cv::Mat must hold an image of bytes";
  Image image = {mat.channels(), mat.rows, mat.cols, ""};
  for (int y = 0; y < mat.rows; ++y)
    image.pixels.append(mat.ptr<char>(y), mat.cols * mat.elemSize());
  return image;
}
#endif

}  // namespace detail
}  // namespace caffe
