#include <gflags/gflags.h>
#include <glog/logging.h>

#include "core/check.h"
#include "io/db/database.h"
#include "io/formats/idx_file.h"
#include "proto/blob.pb.h"
#include "tools/command.h"

DEFINE_string(backend, "lmdb", "the kind of database to write: lmdb or leveldb");

namespace crema::tools {
namespace {

void ConvertMnistData(const Arguments& arguments) {
  Require(arguments.size() == 3, "usage: crema convert_mnist_data IMAGES LABELS DATABASE");

  IdxReader images(arguments[0], 3, "images"), labels(arguments[1], 1, "labels");
  const int64_t count = images.shape()[0];
  Require(labels.shape()[0] == count, arguments[0], " has ", count, " images, but ", arguments[1],
          " has ", labels.shape()[0], " labels");

  DatabaseWriter database(arguments[2], FLAGS_backend);
  proto::Datum datum;
  datum.set_channels(1);
  datum.set_height(static_cast<int>(images.shape()[1]));
  datum.set_width(static_cast<int>(images.shape()[2]));
  for (int64_t index = 0; index < count; ++index) {
    datum.set_data(images.ReadItem());
    datum.set_label(static_cast<unsigned char>(labels.ReadItem()[0]));
    database.Put(NumberedKey(index, 8), datum.SerializeAsString());
  }
  images.RequireEnd();
  labels.RequireEnd();
  database.Finish();
  LOG(INFO) << "Wrote " << count << " images of " << datum.height() << 'x' << datum.width()
            << " to " << arguments[2];
}

}  // namespace

Command ConvertMnistDataCommand() {
  return {"convert_mnist_data",
          "Makes a database from images and labels in MNIST's format, plain or gzipped.",
          "IMAGES LABELS DATABASE",
          "train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz train_lmdb",
          {"backend"},
          ConvertMnistData};
}

}  // namespace crema::tools
