#include "io/db/database.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/check.h"
#include "io/db/database_kinds.h"
#include "io/files.h"

namespace crema {
namespace {

namespace fs = std::filesystem;

std::string WithoutFinalSlash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

std::unique_ptr<DatabaseReader> DatabaseReader::Open(const std::string& path) {
  std::error_code error;
  const fs::path folder = path;
  Require(fs::exists(folder, error), path, ": no such database");
  // Caffe leaves LevelDB's files in an LMDB that it mistook for a LevelDB, so LMDB is tested first.
  if (fs::exists(folder / "data.mdb", error)) return ReadLmdb(path);
  Require(fs::exists(folder / "CURRENT", error), path,
          ": is not an LMDB or a LevelDB: a folder with a data.mdb or a CURRENT in it");
  return ReadLevelDb(path);
}

DatabaseWriter::DatabaseWriter(const std::string& path, const std::string& backend)
    : path_(WithoutFinalSlash(path)), temporary_(TemporaryBeside(path_)) {
  Require(backend == "lmdb" || backend == "leveldb", "the backend must be lmdb or leveldb, not ",
          Quoted(backend));
  std::error_code error;
  Require(!fs::exists(fs::symlink_status(path_, error)), path_,
          ": exists already; remove it, or choose another name");
  PrepareToWrite(path_);
  if (mkdir(temporary_.c_str(), ACCESSPERMS) != 0)
    Fail(path_, ": cannot write: ", std::strerror(errno));
  try {
    store_ = backend == "lmdb" ? WriteLmdb(temporary_, path_) : WriteLevelDb(temporary_, path_);
  } catch (const Error&) {
    fs::remove_all(temporary_, error);
    throw;
  }
}

DatabaseWriter::~DatabaseWriter() {
  store_.reset();
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

void DatabaseWriter::Attach(const std::string& name, const std::string& bytes) const {
  WriteFile(temporary_ + "/" + name, bytes);
}

void DatabaseWriter::Finish() {
  store_->Flush();
  store_.reset();
  std::error_code error;
  fs::rename(temporary_, path_, error);
  Require(!error, path_, ": cannot write: ", error.message());
}

std::string NumberedKey(int64_t position, int digits) {
  const std::string number = std::to_string(position);
  return std::string(std::max<int64_t>(0, digits - std::ssize(number)), '0') + number;
}

}  // namespace crema
