#include <glog/logging.h>

#include <charconv>

#include "io/db/database.h"
#include "io/lists.h"
#include "proto/blob.pb.h"
#include "runtime/weights/weights_file.h"
#include "tools/net_flags.h"
#include "tools/terminal/progress.h"

namespace crema::tools {
namespace {

int WholeNumber(const std::string& text, int least, const char* what) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && *end == '\0' && number >= least, what, " must be a number from ",
          least, ", not ", Quoted(text));
  return number;
}

// Adds a record for each sample, and counts them in `written`.
void PutFeatures(const Blob& blob, int64_t& written, DatabaseWriter& database) {
  Shape shape = blob.shape();
  while (shape.num_axes() < 4) shape = shape.Append(1);
  const std::vector<double> values = blob.GetData();
  proto::Datum datum;
  datum.set_channels(static_cast<int>(shape[1]));
  datum.set_height(static_cast<int>(shape[2]));
  datum.set_width(static_cast<int>(shape.count(3)));
  for (auto sample = values.begin(); sample != values.end(); sample += shape.count(1)) {
    datum.mutable_float_data()->Assign(sample, sample + shape.count(1));
    database.Put(NumberedKey(written++, 10), datum.SerializeAsString());
  }
}

void ExtractFeatures(const Arguments& arguments) {
  Require(arguments.size() >= 6 && arguments.size() <= 8,
          "usage: crema extract_features WEIGHTS NET BLOB[,...] DATABASE[,...] BATCHES BACKEND "
          "[CPU|GPU [NUMBER]]");
  const std::vector<std::string> blobs = SplitAtCommas(arguments[2]),
                                 paths = SplitAtCommas(arguments[3]);
  Require(!blobs.empty() && blobs.size() == paths.size(), blobs.size(),
          " blobs need as many databases, not ", paths.size());
  const int batches = WholeNumber(arguments[4], 1, "BATCHES");
  DeviceOptions options = DeviceOptionsFromFlags();
  if (arguments.size() > 6 && arguments[6] != "CPU") {
    Require(arguments[6] == "GPU", "the device must be CPU or GPU, not ", Quoted(arguments[6]));
    options.gpu = arguments.size() > 7 ? WholeNumber(arguments[7], 0, "the GPU") : 0;
  }
  const auto loaded = LoadNet(ModelFromFlags({arguments[1]}, proto::TEST), arguments[0],
                              Context::Create(options), blobs);
  Net& net = *loaded;

  std::vector<std::unique_ptr<DatabaseWriter>> databases;
  databases.reserve(paths.size());
  for (const std::string& path : paths)
    databases.push_back(std::make_unique<DatabaseWriter>(path, arguments[5]));
  std::vector<int64_t> written(blobs.size());
  {
    const Shape& first = net.blob(blobs[0]).shape();
    const int64_t rows = first.num_axes() > 0 ? first[0] : 1;
    Progress progress(batches * rows);
    for (int batch = 1; batch <= batches; ++batch) {
      net.Forward();
      for (size_t i = 0; i < blobs.size(); ++i)
        PutFeatures(net.blob(blobs[i]), written[i], *databases[i]);
      progress.Reach(batch * rows);
    }
  }
  for (size_t i = 0; i < blobs.size(); ++i) {
    databases[i]->Finish();
    LOG(INFO) << "Wrote " << written[i] << " records of " << blobs[i] << " to " << paths[i];
  }
}

}  // namespace

Command ExtractFeaturesCommand() {
  return {"extract_features",
          "Writes a trained net's blobs to databases, a record for each sample.",
          "WEIGHTS NET BLOB[,...] DATABASE[,...] BATCHES BACKEND [CPU|GPU [NUMBER]]",
          "net.caffemodel net.prototxt fc7 features_db 100 lmdb",
          WithNetFlags({}),
          ExtractFeatures};
}

}  // namespace crema::tools
