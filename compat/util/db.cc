#include "caffe/util/db.hpp"

#include <filesystem>

#include "core/check.h"
#include "io/db/database_kinds.h"

namespace caffe::db {
namespace {

using Store = crema::DatabaseWriter::Store;

class RecordCursor final : public Cursor {
 public:
  explicit RecordCursor(const string& source)
      : reader_(crema::DatabaseReader::Open(source)), first_key_(reader_->key()) {}

  void SeekToFirst() override {
    // Past the last record, the reader has already wrapped around to the first.
    if (is_valid_) reader_->Seek(first_key_);
    is_valid_ = true;
  }
  void Next() override { is_valid_ = is_valid_ && reader_->Next(); }
  string key() override { return string(AtRecord().key()); }
  string value() override { return string(AtRecord().value()); }
  bool valid() override { return is_valid_; }

 private:
  const crema::DatabaseReader& AtRecord() const {
    crema::Require(is_valid_, "the database's cursor is past its last record");
    return *reader_;
  }

  std::unique_ptr<crema::DatabaseReader> reader_;
  string first_key_;
  bool is_valid_ = true;
};

class RecordTransaction final : public Transaction {
 public:
  explicit RecordTransaction(const std::shared_ptr<Store>& store) : store_(store) {}

  void Put(const string& key, const string& value) override { records_.emplace_back(key, value); }

  void Commit() override {
    const std::shared_ptr<Store> store = store_.lock();
    crema::Require(store != nullptr, "cannot commit to a database that is closed");
    for (auto& [key, value] : std::exchange(records_, {}))
      store->Put(std::move(key), std::move(value));
    store->Flush();
  }

 private:
  std::weak_ptr<Store> store_;
  vector<pair<string, string>> records_;
};

// Unlike crema's commands, this writes straight into the database's final folder, because a program
// may commit records and never close the database.
class Database final : public DB {
 public:
  explicit Database(bool is_lmdb) : is_lmdb_(is_lmdb) {}

  void Open(const string& source, Mode mode) override {
    Close();
    if (mode == READ) {
      crema::DatabaseReader::Open(source);
    } else {
      PrepareFolder(source, mode);
      store_ = is_lmdb_ ? crema::WriteLmdb(source, source) : crema::WriteLevelDb(source, source);
    }
    source_ = source;
  }

  void Close() override {
    store_.reset();
    source_.clear();
  }

  Cursor* NewCursor() override {
    crema::Require(!source_.empty(), "the database is not open");
    return new RecordCursor(source_);
  }

  Transaction* NewTransaction() override {
    crema::Require(store_ != nullptr, "the database ", source_, " is not open for writing");
    return new RecordTransaction(store_);
  }

 private:
  void PrepareFolder(const std::filesystem::path& folder, Mode mode) const {
    std::error_code error;
    const bool is_new = std::filesystem::create_directory(folder, error);
    crema::Require(!error, folder.string(), ": cannot write: ", error.message());
    crema::Require(is_new || mode == WRITE, folder.string(),
                   ": exists already; remove it, or choose another name");
    crema::Require(!std::filesystem::exists(folder / (is_lmdb_ ? "CURRENT" : "data.mdb"), error),
                   folder.string(), ": is not ", is_lmdb_ ? "an LMDB" : "a LevelDB");
  }

  bool is_lmdb_;
  string source_;
  std::shared_ptr<Store> store_;
};

}  // namespace

DB* GetDB(const string& backend) {
  crema::Require(backend == "lmdb" || backend == "leveldb",
                 "the backend must be lmdb or leveldb, not ", crema::Quoted(backend));
  return new Database(backend == "lmdb");
}

}  // namespace caffe::db
