#include <glog/logging.h>
#include <leveldb/db.h>
#include <leveldb/env.h>
#include <leveldb/write_batch.h>

#include <algorithm>

#include "core/check.h"
#include "io/db/database_kinds.h"
#include "io/db/level_db_overlay.h"

namespace crema {
namespace {

void Check(const leveldb::Status& status, const std::string& path) {
  if (!status.ok()) Fail(path, ": ", status.ToString());
}

// Opens an existing database through `overlay`, or creates a new database if that is null.
std::unique_ptr<leveldb::DB> OpenLevelDb(const std::string& folder, leveldb::Env* overlay,
                                         const std::string& path) {
  leveldb::Options options;
  if (overlay) options.env = overlay;
  options.create_if_missing = !overlay;
  options.paranoid_checks = true;
  // Some builds of Caffe cannot read compressed databases.
  options.compression = leveldb::kNoCompression;
  options.max_open_files = 100;
  options.block_size = 64 << 10;
  options.write_buffer_size = options.max_file_size = 32 << 20;
  leveldb::DB* database = nullptr;
  Check(leveldb::DB::Open(options, folder, &database), path);
  return std::unique_ptr<leveldb::DB>(database);
}

class LevelDbReader final : public DatabaseReader {
 public:
  explicit LevelDbReader(const std::string& path)
      : path_(path), database_(OpenLevelDb(path, overlay_.get(), path)), cursor_(Begin()) {
    Check(cursor_->status(), path_);
    Require(cursor_->Valid(), path_, ": the database is empty");
    // A missing journal is no error: it may have been empty, and tools often skip *.log files.
    std::vector<std::string> names;
    Check(overlay_->GetChildren(path_, &names), path_);
    LOG_IF(WARNING, std::ranges::none_of(names, [](auto& name) { return name.ends_with(".log"); }))
        << path_ << ": its journal, a .log file, is missing, so its last records may be too";
  }

  int64_t Count() override {
    if (count_ > 0) return count_;
    int64_t count = 0;
    const auto cursor = Begin();
    for (; cursor->Valid(); cursor->Next()) ++count;
    Check(cursor->status(), path_);
    return count_ = count;
  }

  std::string_view key() const override { return {cursor_->key().data(), cursor_->key().size()}; }
  std::string_view value() const override {
    return {cursor_->value().data(), cursor_->value().size()};
  }

  bool Next() override {
    cursor_->Next();
    Check(cursor_->status(), path_);
    const bool goes_on = cursor_->Valid();
    if (!goes_on) Seek("");
    return goes_on;
  }

  void Seek(std::string_view key) override {
    cursor_->Seek({key.data(), key.size()});
    RequireRecord();
  }

  void SeekLast() override {
    cursor_->SeekToLast();
    RequireRecord();
  }

 private:
  std::unique_ptr<leveldb::Iterator> Begin() const {
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    options.fill_cache = false;
    std::unique_ptr<leveldb::Iterator> cursor(database_->NewIterator(options));
    cursor->SeekToFirst();
    return cursor;
  }

  void RequireRecord() const {
    Check(cursor_->status(), path_);
    Require(cursor_->Valid(), path_, ": the database is damaged");
  }

  std::string path_;
  std::unique_ptr<leveldb::Env> overlay_ = MakeLevelDbOverlay();
  std::unique_ptr<leveldb::DB> database_;
  std::unique_ptr<leveldb::Iterator> cursor_;
  int64_t count_ = 0;
};

class LevelDbStore final : public DatabaseWriter::Store {
 public:
  LevelDbStore(const std::string& folder, const std::string& path)
      : path_(path), database_(OpenLevelDb(folder, /*overlay=*/nullptr, path)) {}

  void Put(std::string key, std::string value) override {
    Check(database_->Put({}, key, value), path_);
  }

  void Flush() override {
    // Compacting an empty range moves the journal's records to a table, whose size LevelDB records.
    // That makes damage detectable, whereas a journal that is lost, or cut between two records,
    // would look complete. If the compaction fails, the write that follows reports it.
    const leveldb::Slice none;
    database_->CompactRange(&none, &none);
    leveldb::WriteOptions options;
    options.sync = true;
    leveldb::WriteBatch nothing;
    Check(database_->Write(options, &nothing), path_);
  }

 private:
  std::string path_;
  std::unique_ptr<leveldb::DB> database_;
};

}  // namespace

std::unique_ptr<DatabaseReader> ReadLevelDb(const std::string& path) {
  return std::make_unique<LevelDbReader>(path);
}

std::unique_ptr<DatabaseWriter::Store> WriteLevelDb(const std::string& folder,
                                                    const std::string& path) {
  return std::make_unique<LevelDbStore>(folder, path);
}

}  // namespace crema
