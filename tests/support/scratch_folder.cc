#include "tests/support/scratch_folder.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/check.h"
#include "io/db/database.h"
#include "proto/blob.pb.h"

namespace crema::testing {

ScratchFolder::ScratchFolder() : root_(std::filesystem::temp_directory_path() / "crema-XXXXXX") {
  Require(mkdtemp(root_.data()) != nullptr, "cannot create ", root_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::vector<std::string> ScratchFolder::List() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(root_)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string ScratchFolder::Write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories(std::filesystem::path(Path(name)).parent_path());
  std::ofstream(Path(name), std::ios::binary) << bytes;
  return Path(name);
}

std::string ScratchFolder::WriteDatabase(const std::string& name,
                                         const std::vector<std::string>& records,
                                         const std::string& backend) const {
  DatabaseWriter database(Path(name), backend);
  for (size_t i = 0; i < records.size(); ++i) database.Put(Text("key", i), records[i]);
  database.Finish();
  return Path(name);
}

std::string ImageRecord(int channels, int height, int width, const std::vector<double>& pixels,
                        int label) {
  proto::Datum datum;
  datum.set_channels(channels);
  datum.set_height(height);
  datum.set_width(width);
  datum.set_label(label);
  for (const double pixel : pixels) datum.mutable_data()->push_back(static_cast<uint8_t>(pixel));
  return datum.SerializeAsString();
}

}  // namespace crema::testing
