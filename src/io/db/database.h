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
  // Detects the kind, and stands on the first record. Throws if the database is missing, empty or
  // cut short. The other calls throw if they meet damage.
  static std::unique_ptr<DatabaseReader> Open(const std::string& path);
  virtual ~DatabaseReader() = default;

  // A LevelDB is read through to find this, the first time.
  virtual int64_t Count() = 0;

  // The current record. The views last until the reader moves.
  virtual std::string_view key() const = 0;
  virtual std::string_view value() const = 0;

  // The current value, for any thread to copy once, for as long as the reader lives.
  struct LaterValue {
    size_t bytes;
    std::function<std::string()> copy;
  };
  virtual LaterValue ValueForLater() const {
    return {value().size(), [bytes = std::string(value())]() mutable { return std::move(bytes); }};
  }

  // After the last record comes the first, and it then returns false.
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
    virtual void Flush() = 0;  // To the disk.
  };

  // `backend` is "lmdb" or "leveldb". Throws if `path` exists.
  explicit DatabaseWriter(const std::string& path, const std::string& backend = "lmdb");
  ~DatabaseWriter();

  void Put(std::string key, std::string value) { store_->Put(std::move(key), std::move(value)); }
  // Puts a file of its own in the database's folder.
  void Attach(const std::string& name, const std::string& bytes) const;
  void Finish();

 private:
  std::string path_, temporary_;
  std::unique_ptr<Store> store_;
};

// A record's position with zeros before it, so that keys sort as numbers do.
std::string NumberedKey(int64_t position, int digits);

}  // namespace crema
