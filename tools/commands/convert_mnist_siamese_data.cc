#include <glog/logging.h>

#include "core/check.h"
#include "core/random.h"
#include "io/db/database.h"
#include "io/formats/idx_file.h"
#include "proto/blob.pb.h"
#include "tools/command.h"

namespace crema::tools {
namespace {

std::vector<std::string> ReadAllItems(IdxReader& file) {
  std::vector<std::string> items;
  while (std::ssize(items) < file.shape()[0]) items.push_back(file.ReadItem());
  file.RequireEnd();
  return items;
}

void ConvertMnistSiameseData(const Arguments& arguments) {
  Require(arguments.size() == 3, "usage: crema convert_mnist_siamese_data IMAGES LABELS DATABASE");

  IdxReader image_file(arguments[0], 3, "images"), label_file(arguments[1], 1, "labels");
  const Shape& shape = image_file.shape();
  const int64_t count = shape[0];
  Require(label_file.shape()[0] == count, arguments[0], " has ", count, " images, but ",
          arguments[1], " has ", label_file.shape()[0], " labels");
  const std::vector<std::string> images = ReadAllItems(image_file);
  const std::vector<std::string> labels = ReadAllItems(label_file);

  DatabaseWriter database(arguments[2], "leveldb");
  proto::Datum datum;
  datum.set_channels(2);
  datum.set_height(static_cast<int>(shape[1]));
  datum.set_width(static_cast<int>(shape[2]));
  const Random random(0);
  for (int64_t pair = 0; pair < count; ++pair) {
    const size_t first = random.Bits(2 * pair) % count, second = random.Bits(2 * pair + 1) % count;
    datum.set_data(images[first] + images[second]);
    datum.set_label(labels[first] == labels[second]);
    database.Put(NumberedKey(pair, 8), datum.SerializeAsString());
  }
  database.Finish();
  LOG(INFO) << "Wrote " << count << " pairs of " << datum.height() << 'x' << datum.width() << " to "
            << arguments[2];
}

}  // namespace

Command ConvertMnistSiameseDataCommand() {
  return {"convert_mnist_siamese_data",
          "Makes a LevelDB of random pairs of images in MNIST's format, for a siamese net.",
          "IMAGES LABELS DATABASE",
          "train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz train_leveldb",
          {},
          ConvertMnistSiameseData};
}

}  // namespace crema::tools
