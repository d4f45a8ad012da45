#include <gflags/gflags.h>
#include <glog/logging.h>

#include "core/check.h"
#include "io/class_names.h"
#include "io/db/record.h"
#include "tools/class_folders.h"
#include "tools/command.h"
#include "tools/image_database.h"

DECLARE_string(backend);
DEFINE_string(labels, "", "a file with the name of each class on a line");

namespace crema::tools {
namespace {

std::string SerializeDatum(const ListedImage& image, const ImageSize& /*original*/,
                           proto::Datum& datum) {
  if (datum.encoded()) {  // As in Caffe, an encoded Datum has no shape.
    datum.clear_channels();
    datum.clear_height();
    datum.clear_width();
  }
  SetLabels(image.labels, datum);
  return datum.SerializeAsString();
}

void ConvertImageset(const Arguments& arguments) {
  Require(arguments.size() == 2 || arguments.size() == 3,
          "usage: crema convert_imageset ROOT [LIST] DATABASE");
  CheckConversionFlags();
  const std::string &root = arguments[0], list = arguments.size() == 3 ? arguments[1] : "";
  std::vector<std::string> names =
      FLAGS_labels.empty() ? std::vector<std::string>() : ReadFolderNames(FLAGS_labels, root);
  const std::vector<ListedImage> images =
      arguments.size() == 3 ? ReadImageList(list, root) : ListClassFolders(root, names);

  DatabaseWriter database(arguments.back(), FLAGS_backend);
  const int64_t written =
      ImageConversion{.root = root, .list = list, .serialize = SerializeDatum}.Write(images,
                                                                                     database);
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
          WithConversionFlags({"labels"}),
          ConvertImageset};
}

}  // namespace crema::tools
