#pragma once

#include <vector>

#include "core/shuffle.h"
#include "io/db/database.h"

namespace crema {

// Goes round and round a database, in the order of its keys or in a new order in each epoch.
class RecordCursor {
 public:
  // It starts on the first key.
  RecordCursor(std::string path, bool shuffles);

  // Whoever moves the reader must bring it back.
  DatabaseReader& database() const { return *database_; }
  int64_t Count() const { return keys_.empty() ? database_->Count() : std::ssize(keys_); }
  // The path and the current key, for errors.
  std::string Name() const;

  // To the record that comes after `serial` others, over all epochs.
  void MoveTo(uint64_t serial, const Random& random);

 private:
  std::string path_;
  std::unique_ptr<DatabaseReader> database_;
  uint64_t serial_ = 0;            // Of the current record, if they come in order.
  std::vector<std::string> keys_;  // If they are shuffled.
  EpochOrder order_;
};

}  // namespace crema
