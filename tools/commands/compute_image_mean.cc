#include <glog/logging.h>

#include <cstring>
#include <numeric>

#include "backend/cpu/jobs.h"
#include "core/check.h"
#include "io/db/database.h"
#include "io/db/record.h"
#include "io/files.h"
#include "io/proto/binary_proto.h"
#include "proto/blob.pb.h"
#include "tools/command.h"
#include "tools/terminal/progress.h"

namespace crema::tools {
namespace {

constexpr int64_t kRecordsAtOnce = 128;

void AddRecord(const Record& record, std::vector<double>& sums) {
  const char* values = record.values.data();
  if (record.are_bytes) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += static_cast<uint8_t>(values[i]);
    return;
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    float value = 0;
    std::memcpy(&value, values + i * sizeof value, sizeof value);
    sums[i] += value;
  }
}

proto::BlobProto MeanOf(const std::string& path) {
  const auto database = DatabaseReader::Open(path);
  const int64_t count = database->Count();
  Progress progress(count);
  Shape shape;
  std::vector<double> sums;
  for (int64_t done = 0; done < count;) {
    std::vector<std::string> names, values;
    for (; std::ssize(names) < std::min(kRecordsAtOnce, count - done); database->Next()) {
      names.push_back(Text(path, ": record ", Quoted(database->key())));
      values.emplace_back(database->value());
    }
    std::vector<Record> records(names.size());
    cpu::RunJobs(std::ssize(names), [&](int64_t i) {
      records[i] = WithErrorContext(names[i], [&] { return Record::Parse(values[i]); });
    });
    for (size_t i = 0; i < records.size(); ++i) {
      if (done == 0) sums.resize((shape = records[i].shape).count());
      Require(records[i].shape == shape, names[i], ": has shape ", records[i].shape,
              ", but the first image has ", shape);
      AddRecord(records[i], sums);
      progress.Reach(++done);
    }
  }
  proto::BlobProto mean;
  mean.set_num(1);
  mean.set_channels(static_cast<int>(shape[0]));
  mean.set_height(static_cast<int>(shape[1]));
  mean.set_width(static_cast<int>(shape[2]));
  for (const double sum : sums) mean.add_data(static_cast<float>(sum / static_cast<double>(count)));
  return mean;
}

void ComputeImageMean(const Arguments& arguments) {
  Require(arguments.size() == 1 || arguments.size() == 2,
          "usage: crema compute_image_mean DATABASE [MEAN_FILE]");
  if (arguments.size() == 2) PrepareToWrite(arguments[1]);
  const proto::BlobProto mean = MeanOf(arguments[0]);
  if (arguments.size() == 2) WriteBinaryProto(arguments[1], mean);
  const int64_t area = int64_t{mean.height()} * mean.width();
  LOG(INFO) << "Number of channels: " << mean.channels();
  for (int channel = 0; channel < mean.channels(); ++channel) {
    const float* first = mean.data().data() + channel * area;
    LOG(INFO) << "mean_value channel [" << channel
              << "]: " << std::accumulate(first, first + area, 0.0) / static_cast<double>(area);
  }
}

}  // namespace

Command ComputeImageMeanCommand() {
  return {"compute_image_mean",
          "Averages a database's images, for mean_file or mean_value.",
          "DATABASE [MEAN_FILE]",
          "train_db mean.binaryproto",
          {"backend"},
          ComputeImageMean};
}

}  // namespace crema::tools
