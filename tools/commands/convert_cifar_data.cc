#include <glog/logging.h>

#include "core/check.h"
#include "io/db/database.h"
#include "io/files.h"
#include "proto/blob.pb.h"
#include "tools/command.h"
#include "tools/terminal/progress.h"

namespace crema::tools {
namespace {

// A record is a label, and then the red, green and blue planes. As in Caffe, they keep that order.
constexpr int kCifarSide = 32;
constexpr size_t kCifarRecord = 1 + 3 * kCifarSide * kCifarSide, kMostCifarRecords = 10000;

std::string ReadCifarBatch(const std::string& path) {
  std::string records = ReadFile(path, kMostCifarRecords * kCifarRecord);
  Require(!records.empty() && records.size() % kCifarRecord == 0, path,
          ": is not a batch of CIFAR-10's binary version, or is cut short");
  return records;
}

void PutCifarRecords(const std::string& records, DatabaseWriter& database) {
  const auto count = static_cast<int64_t>(records.size() / kCifarRecord);
  Progress progress(count);
  proto::Datum datum;
  datum.set_channels(3);
  datum.set_height(kCifarSide);
  datum.set_width(kCifarSide);
  for (int64_t index = 0; index < count; ++index) {
    datum.set_label(static_cast<uint8_t>(records[index * kCifarRecord]));
    datum.set_data(records.substr(index * kCifarRecord + 1, kCifarRecord - 1));
    database.Put(NumberedKey(index, 5), datum.SerializeAsString());
    progress.Reach(index + 1);
  }
}

void ConvertCifarData(const Arguments& arguments) {
  Require(arguments.size() == 3,
          "usage: crema convert_cifar_data INPUT_FOLDER OUTPUT_FOLDER BACKEND");
  const std::string &from = arguments[0], &to = arguments[1], &backend = arguments[2];
  std::string training;
  for (int batch = 1; batch <= 5; ++batch)
    training += ReadCifarBatch(Text(from, "/data_batch_", batch, ".bin"));
  const std::string testing = ReadCifarBatch(from + "/test_batch.bin");
  DatabaseWriter train(to + "/cifar10_train_" + backend, backend),
      test(to + "/cifar10_test_" + backend, backend);
  PutCifarRecords(training, train);
  PutCifarRecords(testing, test);
  train.Finish();
  test.Finish();
  LOG(INFO) << "Wrote cifar10_train_" << backend << " and cifar10_test_" << backend << " in " << to;
}

}  // namespace

Command ConvertCifarDataCommand() {
  return {"convert_cifar_data",
          "Makes training and test databases from CIFAR-10's binary version.",
          "INPUT_FOLDER OUTPUT_FOLDER BACKEND",
          "cifar-10-batches-bin data lmdb",
          {},
          ConvertCifarData};
}

}  // namespace crema::tools
