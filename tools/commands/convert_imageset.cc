#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <optional>

#include "backend/cpu/jobs.h"
#include "core/check.h"
#include "core/shuffle.h"
#include "io/class_names.h"
#include "io/db/database.h"
#include "io/db/record.h"
#include "io/files.h"
#include "io/images/codecs.h"
#include "io/lists.h"
#include "proto/blob.pb.h"
#include "tools/class_folders.h"
#include "tools/command.h"
#include "tools/terminal/progress.h"

DECLARE_string(backend);
DEFINE_bool(gray, false, "stores grey images");
DEFINE_bool(shuffle, false, "stores them in a random order, as is always done without a list");
DEFINE_int32(resize_width, 0, "the width to resize to");
DEFINE_int32(resize_height, 0, "the height to resize to");
DEFINE_bool(check_size, false, "refuses images of different shapes");
DEFINE_bool(encoded, false, "stores image files, not pixels");
DEFINE_string(encode_type, "", "jpg or png; by default jpg for a JPEG, and else png");
DEFINE_bool(skip_bad, false, "leaves out missing and damaged images, with a warning");
DEFINE_string(labels, "", "a file with the name of each class on a line");

namespace crema::tools {
namespace {

constexpr int64_t kImagesAtOnce = 128;
constexpr size_t kLongestKey = 511;  // LMDB's limit.

struct Converted {
  Shape shape;
  std::string datum, error;
};

std::string EncodeType() {
  std::string type = FLAGS_encode_type.substr(FLAGS_encode_type.starts_with('.'));
  for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
  if (type == "jpeg") type = "jpg";
  Require(type.empty() || type == "jpg" || type == "png", "--encode_type must be jpg or png, not ",
          Quoted(FLAGS_encode_type));
  return type;
}

// A JPEG is stored as it is if every reader would get these very pixels from it.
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

Converted Convert(const std::string& path, const std::vector<double>& labels) {
  std::string file = ReadFile(path, kMaxImageBytes);
  return WithErrorContext(path, [&] {
    Bitmap image = DecodeImage(file, FLAGS_gray ? Colours::kGrey : Colours::kColour);
    const bool resizes = FLAGS_resize_width > 0 &&
                         (image.height != FLAGS_resize_height || image.width != FLAGS_resize_width);
    if (resizes) image = image.Resized(FLAGS_resize_height, FLAGS_resize_width);
    proto::Datum datum;
    datum.set_encoded(FLAGS_encoded || !FLAGS_encode_type.empty());
    if (datum.encoded()) {
      datum.set_data(Encoded(std::move(file), image, !resizes));
    } else {
      datum.set_channels(static_cast<int>(image.channels));
      datum.set_height(static_cast<int>(image.height));
      datum.set_width(static_cast<int>(image.width));
      datum.set_data(image.Planes());
    }
    SetLabels(labels, datum);
    return Converted{{image.channels, image.height, image.width}, datum.SerializeAsString()};
  });
}

class Converter {
 public:
  Converter(std::string root, std::string list, DatabaseWriter& database)
      : root_(std::move(root)), list_(std::move(list)), database_(database) {}

  // Returns how many it has written.
  int64_t Write(const std::vector<ListedImage>& images) {
    Progress progress(std::ssize(images));
    for (int64_t first = 0; first < std::ssize(images); first += kImagesAtOnce) {
      std::vector<Converted> block(std::min(kImagesAtOnce, std::ssize(images) - first));
      cpu::RunJobs(std::ssize(block), [&](int64_t i) {
        try {
          block[i] =
              Convert(FindListed(root_, images[first + i].name, list_), images[first + i].labels);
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
    const std::string place = list_.empty() ? "" : Text(list_, ':', image.line, ": ");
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
      LOG(WARNING) << complaint;
    }
    database_.Put((NumberedKey(position, 8) + '_' + image.name).substr(0, kLongestKey),
                  std::move(converted.datum));
  }

  std::string root_, list_;
  DatabaseWriter& database_;
  int64_t written_ = 0;
  Shape first_shape_;
  bool has_mixed_shapes_ = false;
};

void ConvertImageset(const Arguments& arguments) {
  Require(arguments.size() == 2 || arguments.size() == 3,
          "usage: crema convert_imageset ROOT [LIST] DATABASE");
  Require(std::min(FLAGS_resize_width, FLAGS_resize_height) > 0 ||
              (FLAGS_resize_width == 0 && FLAGS_resize_height == 0),
          "--resize_width and --resize_height must both be positive, or both be 0");
  EncodeType();
  const std::string &root = arguments[0], list = arguments.size() == 3 ? arguments[1] : "";
  std::vector<std::string> names =
      FLAGS_labels.empty() ? std::vector<std::string>() : ReadFolderNames(FLAGS_labels, root);
  std::vector<ListedImage> images =
      arguments.size() == 3 ? ReadImageList(list, root) : ListClassFolders(root, names);
  if (FLAGS_shuffle || list.empty()) {
    std::vector<ListedImage> shuffled;
    for (const int64_t index : Shuffled(std::ssize(images), Random(0)))
      shuffled.push_back(std::move(images[index]));
    images = std::move(shuffled);
  }

  DatabaseWriter database(arguments.back(), FLAGS_backend);
  const int64_t written = Converter(root, list, database).Write(images);
  Require(written > 0, "none of the images could be read");
  if (!names.empty()) database.Attach("labels.txt", ClassNamesText(names));
  database.Finish();
  LOG(INFO) << "Wrote " << written << " of " << images.size() << " images to " << arguments.back();
}

}  // namespace

Command ConvertImagesetCommand() {
  return {"convert_imageset",
          "Makes a database from a list of images, or from a folder for each class.",
          "[FLAGS] ROOT [LIST] DATABASE",
          "--resize_width=256 --resize_height=256 photos train_db",
          {"backend", "gray", "shuffle", "resize_width", "resize_height", "check_size", "encoded",
           "encode_type", "skip_bad", "labels"},
          ConvertImageset};
}

}  // namespace crema::tools
