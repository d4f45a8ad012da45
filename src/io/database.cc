#include "io/database.h"

#include <lmdb.h>

#include <filesystem>

#include "core/check.h"
#include "io/files.h"

namespace crema {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBytesPerTransaction = 8 << 20;

void Check(int status, const std::string& path) {
  if (status != MDB_SUCCESS) Fail(path, ": ", mdb_strerror(status));
}

// LMDB calls this on meeting a damaged page, and aborts if it returns.
[[noreturn]] void FailDamaged(MDB_env* environment, const char* /*assertion*/) {
  const char* folder = "";
  mdb_env_get_path(environment, &folder);
  Fail(folder, ": data.mdb is damaged");
}

LmdbHandle<MDB_env> Open(const std::string& folder, unsigned flags, const std::string& path) {
  MDB_env* created = nullptr;
  Check(mdb_env_create(&created), path);
  LmdbHandle<MDB_env> environment(created);
  Check(mdb_env_set_assert(created, FailDamaged), path);
  // LMDB raises this to the size of the data. Without it, it maps what the writer asked for, which
  // is often a terabyte.
  Check(mdb_env_set_mapsize(created, 1 << 20), path);
  Check(mdb_env_open(created, folder.c_str(), flags | MDB_NOLOCK, 0664), path);
  return environment;
}

std::pair<LmdbHandle<MDB_txn>, MDB_dbi> Begin(MDB_env* environment, unsigned flags,
                                              const std::string& path) {
  MDB_txn* begun = nullptr;
  Check(mdb_txn_begin(environment, nullptr, flags, &begun), path);
  LmdbHandle<MDB_txn> transaction(begun);
  MDB_dbi table = 0;
  Check(mdb_dbi_open(begun, nullptr, 0, &table), path);
  return {std::move(transaction), table};
}

std::string WithoutFinalSlash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

void CloseLmdb::operator()(MDB_env* environment) const { mdb_env_close(environment); }
void CloseLmdb::operator()(MDB_txn* transaction) const { mdb_txn_abort(transaction); }
void CloseLmdb::operator()(MDB_cursor* cursor) const { mdb_cursor_close(cursor); }

DatabaseReader::DatabaseReader(std::string path) : path_(std::move(path)) {
  std::error_code error;
  const fs::path folder = path_;
  Require(fs::exists(folder, error), path_, ": no such database");
  Require(!fs::exists(folder / "CURRENT", error), path_, ": is a LevelDB; crema reads only LMDB");
  file_bytes_ = fs::file_size(folder / "data.mdb", error);
  Require(!error && file_bytes_ > 0, path_, ": is not an LMDB: a folder with a data.mdb in it");
  environment_ = Open(path_, MDB_RDONLY | MDB_NOTLS, path_);

  // Touching a mapped page past the end of the file would kill the process.
  MDB_envinfo info;
  MDB_stat statistics;
  Check(mdb_env_info(environment_.get(), &info), path_);
  Check(mdb_env_stat(environment_.get(), &statistics), path_);
  Require(file_bytes_ / statistics.ms_psize > info.me_last_pgno, path_, ": data.mdb is cut short");
  size_ = static_cast<int64_t>(statistics.ms_entries);
  Require(size_ > 0, path_, ": the database is empty");

  MDB_dbi table = 0;
  std::tie(transaction_, table) = Begin(environment_.get(), MDB_RDONLY, path_);
  MDB_cursor* cursor = nullptr;
  Check(mdb_cursor_open(transaction_.get(), table, &cursor), path_);
  cursor_.reset(cursor);
  Next();
}

void DatabaseReader::Next() {
  MDB_val key, value;
  int status = mdb_cursor_get(cursor_.get(), &key, &value, MDB_NEXT);
  if (status == MDB_NOTFOUND) status = mdb_cursor_get(cursor_.get(), &key, &value, MDB_FIRST);
  Check(status, path_);
  // LMDB trusts the sizes in a page, and reading past the end of the file would kill the process.
  const size_t longest_key = mdb_env_get_maxkeysize(environment_.get());
  Require(key.mv_size > 0 && key.mv_size <= longest_key && value.mv_size < file_bytes_, path_,
          ": data.mdb is damaged");
  key_ = {static_cast<const char*>(key.mv_data), key.mv_size};
  value_ = {static_cast<const char*>(value.mv_data), value.mv_size};
}

DatabaseWriter::DatabaseWriter(const std::string& path)
    : path_(WithoutFinalSlash(path)), temporary_(TemporaryBeside(path_)) {
  std::error_code error;
  Require(!fs::exists(path_, error), path_, ": exists already; remove it, or choose another name");
  PrepareToWrite(path_);
  fs::create_directory(temporary_, error);
  Require(!error, path_, ": cannot write: ", error.message());
}

DatabaseWriter::~DatabaseWriter() {
  environment_.reset();
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

void DatabaseWriter::Put(std::string key, std::string value) {
  pending_bytes_ += key.size() + value.size();
  pending_.emplace_back(std::move(key), std::move(value));
  if (pending_bytes_ >= kBytesPerTransaction) Flush();
}

int DatabaseWriter::TryFlush() {
  auto [transaction, table] = Begin(environment_.get(), 0, path_);
  for (auto& [key, value] : pending_) {
    MDB_val key_view{key.size(), key.data()}, value_view{value.size(), value.data()};
    if (const int status = mdb_put(transaction.get(), table, &key_view, &value_view, 0)) {
      return status;
    }
  }
  return mdb_txn_commit(transaction.release());
}

void DatabaseWriter::Flush() {
  if (!environment_) environment_ = Open(temporary_, MDB_NOSYNC, path_);
  int status = TryFlush();
  for (; status == MDB_MAP_FULL; status = TryFlush()) {
    MDB_envinfo info;
    Check(mdb_env_info(environment_.get(), &info), path_);
    Check(mdb_env_set_mapsize(environment_.get(), 2 * info.me_mapsize), path_);
  }
  Check(status, path_);
  pending_.clear();
  pending_bytes_ = 0;
}

void DatabaseWriter::Finish() {
  Flush();
  Check(mdb_env_sync(environment_.get(), 1), path_);
  environment_.reset();
  std::error_code error;
  fs::rename(temporary_, path_, error);
  Require(!error, path_, ": cannot write: ", error.message());
}

}  // namespace crema
