// LMDB and LevelDB, through crema's own readers and writers. A failure throws.
#pragma once

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {
namespace db {

// WRITE adds to a database. NEW creates one, and fails if it already exists.
enum Mode { READ, WRITE, NEW };

// Goes through the records in the order of their keys, starting at the first.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual void SeekToFirst() = 0;
  virtual void Next() = 0;
  virtual string key() = 0;
  virtual string value() = 0;
  virtual bool valid() = 0;
};

// The records given to Put reach the database, and the disk, at Commit.
class Transaction {
 public:
  virtual ~Transaction() = default;
  virtual void Put(const string& key, const string& value) = 0;
  virtual void Commit() = 0;
};

// The caller owns what the `New` functions and GetDB return.
class DB {
 public:
  virtual ~DB() = default;
  virtual void Open(const string& source, Mode mode) = 0;
  virtual void Close() = 0;
  virtual Cursor* NewCursor() = 0;
  virtual Transaction* NewTransaction() = 0;
};

// `backend` is "lmdb" or "leveldb". It matters only for writing, because either can read both
// kinds.
DB* GetDB(const string& backend);
inline DB* GetDB(DataParameter::DB backend) {
  return GetDB(backend == DataParameter::LEVELDB ? "leveldb" : "lmdb");
}

}  // namespace db
}  // namespace caffe
