#include "tools/image_database.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>

#include "backend/cpu/jobs.h"
#include "core/check.h"
#include "core/shuffle.h"
#include "io/files.h"
#include "io/images/codecs.h"
#include "io/lists.h"
#include "tools/terminal/progress.h"

DEFINE_bool(gray, false, "stores grey images");
DEFINE_bool(shuffle, false, "stores them in a random order, as is always done without a list");
DEFINE_int32(resize_width, 0, "the width to resize to");
DEFINE_int32(resize_height, 0, "the height to resize to");
DEFINE_bool(check_size, false, "refuses images of different shapes");
DEFINE_bool(encoded, false, "stores image files, not pixels");
DEFINE_string(encode_type, "", "jpg or png; by default jpg for a JPEG, and else png");
DEFINE_bool(skip_bad, false, "leaves out missing and damaged images, with a warning");

namespace crema::tools {
namespace {

constexpr int64_t kImagesAtOnce = 128;
constexpr size_t kLongestKey = 511;  // LMDB's limit.

struct Converted {
  Shape shape;
  std::string record, error;
};

std::string EncodeType() {
  std::string type = FLAGS_encode_type.substr(FLAGS_encode_type.starts_with('.'));
  for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
  if (type == "jpeg") type = "jpg";
  Require(type.empty() || type == "jpg" || type == "png", "--encode_type must be jpg or png, not ",
          Quoted(FLAGS_encode_type));
  return type;
}

// Returns the image, encoded. A JPEG file is kept as it is if every reader would decode exactly
// these pixels from it, except that a missing end marker is added.
std::string Encoded(std::string file, const Bitmap& image, bool is_unchanged) {
  const std::string wanted = EncodeType();
  const std::string type = !wanted.empty() ? wanted : IsJpeg(file) ? "jpg" : "png";
  if (is_unchanged && type == "jpg" && IsJpeg(file)) {
    const StoredJpeg stored = StoredJpeg::Decode(file, Colours::kAsStored);
    if (stored.orientation == 1 && stored.image.channels == image.channels)
      return stored.has_end_marker ? std::move(file) : file + "\xff\xd9";
  }
  return EncodeImage(image, type);
}

Converted Convert(const ImageConversion& conversion, const ListedImage& listed) {
  const std::string path = FindListed(conversion.root, listed.name, conversion.list);
  std::string file = ReadFile(path, kMaxImageBytes);
  ImageSize original, size;
  Shape shape;
  proto::Datum datum;
  WithErrorContext(path, [&] {
    Bitmap image = DecodeImage(file, FLAGS_gray ? Colours::kGrey : Colours::kColour);
    original = {image.height, image.width};
    size = conversion.choose_size   ? conversion.choose_size(original)
           : FLAGS_resize_width > 0 ? ImageSize{FLAGS_resize_height, FLAGS_resize_width}
                                    : original;
    const bool resizes = size.height != image.height || size.width != image.width;
    if (resizes) image = image.Resized(size.height, size.width);
    shape = {image.channels, image.height, image.width};
    datum.set_encoded(FLAGS_encoded || !FLAGS_encode_type.empty());
    datum.set_data(datum.encoded() ? Encoded(std::move(file), image, !resizes) : image.Planes());
  });
  datum.set_channels(static_cast<int>(shape[0]));
  datum.set_height(static_cast<int>(shape[1]));
  datum.set_width(static_cast<int>(shape[2]));
  return {shape, conversion.serialize(listed, original, datum)};
}

class Converter {
 public:
  Converter(const ImageConversion& conversion, DatabaseWriter& database)
      : conversion_(conversion), database_(database) {}

  // Returns the number of images written.
  int64_t Write(const std::vector<ListedImage>& images) {
    Progress progress(std::ssize(images));
    for (int64_t first = 0; first < std::ssize(images); first += kImagesAtOnce) {
      std::vector<Converted> block(std::min(kImagesAtOnce, std::ssize(images) - first));
      cpu::RunJobs(std::ssize(block), [&](int64_t i) {
        try {
          block[i] = Convert(conversion_, images[first + i]);
        } catch (const Error& error) {
          block[i].error = error.what();
        }
      });
      for (int64_t i = 0; i < std::ssize(block); ++i) {
        Store(images[first + i], first + i, std::move(block[i]));
        progress.Reach(first + i + 1);
      }
    }
    return written_;
  }

 private:
  void Store(const ListedImage& image, int64_t position, Converted converted) {
    const std::string place =
        conversion_.list.empty() ? "" : Text(conversion_.list, ':', image.line, ": ");
    if (!converted.error.empty()) {
      Require(FLAGS_skip_bad, place, converted.error, "; --skip_bad leaves such images out");
      LOG(WARNING) << place << converted.error;
      return;
    }
    if (written_++ == 0) first_shape_ = converted.shape;
    if (converted.shape != first_shape_ && !std::exchange(has_mixed_shapes_, true)) {
      const std::string complaint =
          Text(place, image.name, " has shape ", converted.shape, ", but the first image has ",
               first_shape_, "; --resize_width and --resize_height give all one size");
      Require(!FLAGS_check_size, complaint);
      LOG_IF(WARNING, !conversion_.may_differ_in_size) << complaint;
    }
    database_.Put((NumberedKey(position, 8) + '_' + image.name).substr(0, kLongestKey),
                  std::move(converted.record));
  }

  const ImageConversion& conversion_;
  DatabaseWriter& database_;
  int64_t written_ = 0;
  Shape first_shape_;
  bool has_mixed_shapes_ = false;
};

}  // namespace

std::vector<std::string> WithConversionFlags(const std::vector<std::string>& own) {
  std::vector<std::string> flags = {"backend",      "gray",          "shuffle",
                                    "resize_width", "resize_height", "check_size",
                                    "encoded",      "encode_type",   "skip_bad"};
  flags.insert(flags.end(), own.begin(), own.end());
  return flags;
}

void CheckConversionFlags() {
  Require(std::min(FLAGS_resize_width, FLAGS_resize_height) > 0 ||
              (FLAGS_resize_width == 0 && FLAGS_resize_height == 0),
          "--resize_width and --resize_height must both be positive, or both be 0");
  EncodeType();
}

int64_t ImageConversion::Write(std::vector<ListedImage> images, DatabaseWriter& database) const {
  if (FLAGS_shuffle || list.empty()) {
    std::vector<ListedImage> shuffled;
    for (const int64_t index : Shuffled(std::ssize(images), Random(0)))
      shuffled.push_back(std::move(images[index]));
    images = std::move(shuffled);
  }
  const int64_t written = Converter(*this, database).Write(images);
  Require(written > 0, "none of the images could be read");
  return written;
}

}  // namespace crema::tools
