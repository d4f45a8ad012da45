// Databases of records, as Caffe lays them out: an LMDB or a LevelDB, each a folder.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace crema {

// Reads the records in the order of their keys. The database must not be written meanwhile.
class DatabaseReader {
 public:
  // Detects LMDB or LevelDB, and starts at the first record. Throws if the database is missing,
  // empty or truncated. The other calls throw if they find corruption.
  static std::unique_ptr<DatabaseReader> Open(const std::string& path);
  virtual ~DatabaseReader() = default;

  // Returns the number of records. For a LevelDB, the first call scans the whole database.
  virtual int64_t Count() = 0;

  // The current record. The views last until the reader moves.
  virtual std::string_view key() const = 0;
  virtual std::string_view value() const = 0;

  // A deferred copy of the current value. Any thread may call `copy`, once, while the reader lives.
  struct LaterValue {
    size_t bytes;
    std::function<std::string()> copy;
  };
  virtual LaterValue ValueForLater() const {
    return {value().size(), [bytes = std::string(value())]() mutable { return std::move(bytes); }};
  }

  // Moves to the next record. After the last one, it wraps to the first and returns false.
  virtual bool Next() = 0;
  virtual void Seek(std::string_view key) = 0;
  virtual void SeekLast() = 0;
};

// Writes a new database under a hidden name. It appears at `path` only once Finish succeeds.
class DatabaseWriter {
 public:
  class Store {
   public:
    virtual ~Store() = default;
    virtual void Put(std::string key, std::string value) = 0;
    virtual void Flush() = 0;  // Syncs the records to the disk.
  };

  // `backend` is "lmdb" or "leveldb". Throws if `path` exists.
  explicit DatabaseWriter(const std::string& path, const std::string& backend = "lmdb");
  ~DatabaseWriter();

  void Put(std::string key, std::string value) { store_->Put(std::move(key), std::move(value)); }
  // Writes an extra file into the database's folder.
  void Attach(const std::string& name, const std::string& bytes) const;
  void Finish();

 private:
  std::string path_, temporary_;
  std::unique_ptr<Store> store_;
};

// Pads a record's position with leading zeros, so that keys sort in numerical order.
std::string NumberedKey(int64_t position, int digits);

}  // namespace crema
