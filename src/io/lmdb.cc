#include <lmdb.h>

#include <filesystem>
#include <vector>

#include "core/check.h"
#include "io/database_kinds.h"

namespace crema {
namespace {

struct CloseLmdb {
  void operator()(MDB_env* environment) const { mdb_env_close(environment); }
  void operator()(MDB_txn* transaction) const { mdb_txn_abort(transaction); }
  void operator()(MDB_cursor* cursor) const { mdb_cursor_close(cursor); }
};
template <class Handle>
using LmdbHandle = std::unique_ptr<Handle, CloseLmdb>;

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

// It takes no lock, so a read-only folder serves.
class LmdbReader final : public DatabaseReader {
 public:
  explicit LmdbReader(std::string path) : path_(std::move(path)) {
    std::error_code error;
    file_bytes_ = std::filesystem::file_size(path_ + "/data.mdb", error);
    Require(!error && file_bytes_ > 0, path_, ": data.mdb is empty");
    environment_ = crema::Open(path_, MDB_RDONLY | MDB_NOTLS, path_);

    // Touching a mapped page past the end of the file would kill the process.
    MDB_envinfo info;
    MDB_stat statistics;
    Check(mdb_env_info(environment_.get(), &info), path_);
    Check(mdb_env_stat(environment_.get(), &statistics), path_);
    Require(file_bytes_ / statistics.ms_psize > info.me_last_pgno, path_,
            ": data.mdb is cut short");
    count_ = static_cast<int64_t>(statistics.ms_entries);
    Require(count_ > 0, path_, ": the database is empty");

    MDB_dbi table = 0;
    std::tie(transaction_, table) = Begin(environment_.get(), MDB_RDONLY, path_);
    MDB_cursor* cursor = nullptr;
    Check(mdb_cursor_open(transaction_.get(), table, &cursor), path_);
    cursor_.reset(cursor);
    Move(MDB_FIRST);
  }

  int64_t Count() override { return count_; }
  std::string_view key() const override { return {static_cast<char*>(key_.mv_data), key_.mv_size}; }
  std::string_view value() const override {
    return {static_cast<char*>(value_.mv_data), value_.mv_size};
  }

  bool Next() override { return Move(MDB_NEXT) || !Move(MDB_FIRST); }
  void Seek(std::string_view key) override {
    key_ = {key.size(), const_cast<char*>(key.data())};
    Move(MDB_SET_KEY);
  }
  void SeekLast() override { Move(MDB_LAST); }

 private:
  // Returns false past the last record.
  bool Move(MDB_cursor_op move) {
    const int status = mdb_cursor_get(cursor_.get(), &key_, &value_, move);
    if (status == MDB_NOTFOUND && move == MDB_NEXT) return false;
    Check(status, path_);
    // LMDB trusts the sizes in a page, and reading past the end of the file would kill the process.
    const size_t longest_key = mdb_env_get_maxkeysize(environment_.get());
    Require(key_.mv_size > 0 && key_.mv_size <= longest_key && value_.mv_size < file_bytes_, path_,
            ": data.mdb is damaged");
    return true;
  }

  std::string path_;
  LmdbHandle<MDB_env> environment_;
  LmdbHandle<MDB_txn> transaction_;
  LmdbHandle<MDB_cursor> cursor_;
  size_t file_bytes_ = 0;
  int64_t count_ = 0;
  MDB_val key_{}, value_{};
};

class LmdbStore final : public DatabaseWriter::Store {
 public:
  LmdbStore(const std::string& folder, const std::string& path)
      : path_(path), environment_(Open(folder, MDB_NOSYNC, path)) {}

  void Put(std::string key, std::string value) override {
    pending_bytes_ += key.size() + value.size();
    pending_.emplace_back(std::move(key), std::move(value));
    if (pending_bytes_ >= kBytesPerTransaction) Commit();
  }

  void Flush() override {
    Commit();
    Check(mdb_env_sync(environment_.get(), 1), path_);
  }

 private:
  int TryCommit() {
    auto [transaction, table] = Begin(environment_.get(), 0, path_);
    for (auto& [key, value] : pending_) {
      MDB_val key_view{key.size(), key.data()}, value_view{value.size(), value.data()};
      if (const int status = mdb_put(transaction.get(), table, &key_view, &value_view, 0))
        return status;
    }
    return mdb_txn_commit(transaction.release());
  }

  void Commit() {
    int status = TryCommit();
    for (; status == MDB_MAP_FULL; status = TryCommit()) {
      MDB_envinfo info;
      Check(mdb_env_info(environment_.get(), &info), path_);
      Check(mdb_env_set_mapsize(environment_.get(), 2 * info.me_mapsize), path_);
    }
    Check(status, path_);
    pending_.clear();
    pending_bytes_ = 0;
  }

  std::string path_;
  LmdbHandle<MDB_env> environment_;
  std::vector<std::pair<std::string, std::string>> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace

std::unique_ptr<DatabaseReader> ReadLmdb(const std::string& path) {
  return std::make_unique<LmdbReader>(path);
}

std::unique_ptr<DatabaseWriter::Store> WriteLmdb(const std::string& folder,
                                                 const std::string& path) {
  return std::make_unique<LmdbStore>(folder, path);
}

}  // namespace crema
