#include <lmdb.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "core/check.h"
#include "io/db/database_kinds.h"
#include "io/db/mapping_faults.h"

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
  // LMDB raises this map size to the size of the data. By default it would map the size that the
  // writer asked for, which is often a terabyte.
  Check(mdb_env_set_mapsize(created, 1 << 20), path);
  int status = MDB_SUCCESS;
  const auto open = [&] {
    status = mdb_env_open(created, folder.c_str(), flags | MDB_NOLOCK, 0664);
  };
  Require(RunsWithoutFault(open), path, ": data.mdb is damaged");
  Check(status, path);
  return environment;
}

// The reader takes no lock, so it works in a read-only folder.
//
// LMDB maps its file, and trusts every offset and size in it. The map is therefore touched only
// under RunsWithoutFault, and callers get copies.
class LmdbReader final : public DatabaseReader {
 public:
  explicit LmdbReader(std::string path) : path_(std::move(path)) {
    std::error_code error;
    file_bytes_ = std::filesystem::file_size(path_ + "/data.mdb", error);
    Require(!error && file_bytes_ > 0, path_, ": data.mdb is empty");
    environment_ = crema::Open(path_, MDB_RDONLY | MDB_NOTLS, path_);

    MDB_envinfo info{};
    MDB_stat statistics{};
    Guarded([&] { return mdb_env_info(environment_.get(), &info); });
    Guarded([&] { return mdb_env_stat(environment_.get(), &statistics); });
    RequireSound(statistics.ms_psize > 0);
    ends_early_ = file_bytes_ / statistics.ms_psize <= info.me_last_pgno;
    // The missing part of a partial last page would read as zeros rather than fault.
    RequireSound(!ends_early_ || file_bytes_ % statistics.ms_psize == 0);
    Require(statistics.ms_entries > 0, path_, ": the database is empty");
    RequireSound(statistics.ms_entries < file_bytes_);
    count_ = static_cast<int64_t>(statistics.ms_entries);

    MDB_txn* transaction = nullptr;
    Guarded([&] { return mdb_txn_begin(environment_.get(), nullptr, MDB_RDONLY, &transaction); });
    transaction_.reset(transaction);
    Guarded([&] { return mdb_dbi_open(transaction, nullptr, 0, &table_); });
    MDB_cursor* cursor = nullptr;
    Guarded([&] { return mdb_cursor_open(transaction, table_, &cursor); });
    cursor_.reset(cursor);
    MoveTo(MDB_FIRST, 0);
    // LMDB never writes a page that one transaction both allocates and frees, so a valid file may
    // end early. Such a file is accepted if the end of every record can be read.
    for (bool goes_on = ends_early_; goes_on; goes_on = Next()) TouchEndOfValue();
  }

  int64_t Count() override { return count_; }
  std::string_view key() const override { return key_; }

  // The value is copied on demand, so skipped records are never read from the disk.
  std::string_view value() const override {
    if (!has_value_) Copy(mapped_value_, value_);
    has_value_ = true;
    return value_;
  }

  LaterValue ValueForLater() const override {
    return {mapped_value_.mv_size, [this, mapped = mapped_value_] {
              std::string value;
              Copy(mapped, value);
              return value;
            }};
  }

  bool Next() override {
    const std::string earlier = key_;
    if (!Move(MDB_NEXT)) {
      RequireCount(!position_ || *position_ == count_ - 1);
      MoveTo(MDB_FIRST, 0);
      return false;
    }
    MDB_val before = ViewOf(earlier), after = ViewOf(key_);
    RequireSound(mdb_cmp(transaction_.get(), table_, &before, &after) <= 0);
    if (position_) Reach(*position_ + 1);
    return true;
  }

  void Seek(std::string_view key) override {
    mapped_key_ = ViewOf(key);
    MoveTo(MDB_SET_KEY, std::nullopt);
  }
  void SeekLast() override { MoveTo(MDB_LAST, count_ - 1); }

 private:
  static MDB_val ViewOf(std::string_view bytes) {
    return {bytes.size(), const_cast<char*>(bytes.data())};
  }

  void RequireSound(bool holds) const {
    Require(holds, path_, ": data.mdb is ", ends_early_ ? "cut short" : "damaged");
  }

  void RequireCount(bool holds) const {
    Require(holds, path_, ": data.mdb is damaged: it does not hold the ", count_,
            " records that its header counts");
  }

  // Runs a call that returns LMDB's status. Returns false if that is MDB_NOTFOUND.
  template <class Call>
  bool Guarded(const Call& call) const {
    int status = MDB_SUCCESS;
    RequireSound(RunsWithoutFault([&] { status = call(); }));
    if (status != MDB_NOTFOUND) Check(status, path_);
    return status == MDB_SUCCESS;
  }

  void Copy(const MDB_val& from, std::string& to) const {
    to.resize(from.mv_size);
    RequireSound(RunsWithoutFault(
        [&] { std::copy_n(static_cast<const char*>(from.mv_data), to.size(), to.data()); }));
  }

  void TouchEndOfValue() const {
    std::string last;
    if (mapped_value_.mv_size > 0)
      Copy({1, static_cast<char*>(mapped_value_.mv_data) + mapped_value_.mv_size - 1}, last);
  }

  // Returns false if there is no such record.
  bool Move(MDB_cursor_op move) {
    has_value_ = false;
    if (!Guarded([&] { return mdb_cursor_get(cursor_.get(), &mapped_key_, &mapped_value_, move); }))
      return false;
    const size_t longest_key = mdb_env_get_maxkeysize(environment_.get());
    RequireSound(mapped_key_.mv_size > 0 && mapped_key_.mv_size <= longest_key &&
                 mapped_value_.mv_size < file_bytes_);
    Copy(mapped_key_, key_);
    return true;
  }

  void MoveTo(MDB_cursor_op move, std::optional<int64_t> position) {
    RequireSound(Move(move));
    Reach(position);
  }

  // Notes the new position. At the last counted record, it checks that no more follow, because a
  // caller that trusts Count would never step that far.
  void Reach(std::optional<int64_t> position) {
    position_ = position;
    if (position != count_ - 1) return;
    RequireCount(!Move(MDB_NEXT));
    RequireSound(Move(MDB_LAST));
  }

  std::string path_;
  LmdbHandle<MDB_env> environment_;
  LmdbHandle<MDB_txn> transaction_;
  LmdbHandle<MDB_cursor> cursor_;
  MDB_dbi table_ = 0;
  size_t file_bytes_ = 0;
  bool ends_early_ = false;  // Whether the file lacks pages that its header counts.
  int64_t count_ = 0;

  std::optional<int64_t> position_;  // The current record's index. It is unknown after Seek.
  MDB_val mapped_key_{}, mapped_value_{};
  std::string key_;
  mutable std::string value_;
  mutable bool has_value_ = false;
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
    MDB_txn* begun = nullptr;
    Check(mdb_txn_begin(environment_.get(), nullptr, 0, &begun), path_);
    LmdbHandle<MDB_txn> transaction(begun);
    MDB_dbi table = 0;
    Check(mdb_dbi_open(begun, nullptr, 0, &table), path_);
    for (auto& [key, value] : pending_) {
      MDB_val key_view{key.size(), key.data()}, value_view{value.size(), value.data()};
      if (const int status = mdb_put(transaction.get(), table, &key_view, &value_view, 0))
        return status;
    }
    return mdb_txn_commit(transaction.release());
  }

  // Commits the pending records, and doubles the map's size for as long as they do not fit.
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
