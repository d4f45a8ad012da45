// LMDB databases of records, as Caffe lays them out: a folder that holds data.mdb.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct MDB_cursor;
struct MDB_env;
struct MDB_txn;

namespace crema {

struct CloseLmdb {
  void operator()(MDB_env* environment) const;
  void operator()(MDB_txn* transaction) const;
  void operator()(MDB_cursor* cursor) const;
};
template <class Handle>
using LmdbHandle = std::unique_ptr<Handle, CloseLmdb>;

// Reads the records in the order of their keys, round and round. It takes no lock, so a read-only
// folder serves, and the database must not be written meanwhile.
class DatabaseReader {
 public:
  // Throws if the database is missing, empty or cut short.
  explicit DatabaseReader(std::string path);

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  // The current record. The views last as long as the reader.
  std::string_view key() const { return key_; }
  std::string_view value() const { return value_; }
  // Throws if it meets a damaged page.
  void Next();

 private:
  std::string path_;
  LmdbHandle<MDB_env> environment_;
  LmdbHandle<MDB_txn> transaction_;
  LmdbHandle<MDB_cursor> cursor_;
  size_t file_bytes_ = 0;
  int64_t size_ = 0;
  std::string_view key_, value_;
};

// Writes a new database under a hidden name. It appears at `path` only once Finish succeeds.
class DatabaseWriter {
 public:
  // Throws if `path` exists.
  explicit DatabaseWriter(const std::string& path);
  ~DatabaseWriter();

  void Put(std::string key, std::string value);
  void Finish();

 private:
  void Flush();
  int TryFlush();

  std::string path_, temporary_;
  LmdbHandle<MDB_env> environment_;
  std::vector<std::pair<std::string, std::string>> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace crema
