#pragma once

#include <vector>

#include "core/shuffle.h"
#include "io/db/database.h"

namespace crema {

// Cycles through a database endlessly, in key order or with a new shuffle for each epoch.
class RecordCursor {
 public:
  // The cursor starts on the first key.
  RecordCursor(std::string path, bool shuffles);

  // A caller that moves the reader must move it back to the same record.
  DatabaseReader& database() const { return *database_; }
  int64_t Count() const { return keys_.empty() ? database_->Count() : std::ssize(keys_); }
  // The path and the current key, for errors.
  std::string Name() const;

  // Moves to the record at position `serial`, which counts from 0 across all epochs.
  void MoveTo(uint64_t serial, const Random& random);

 private:
  std::string path_;
  std::unique_ptr<DatabaseReader> database_;
  uint64_t serial_ = 0;            // The current position, when not shuffling.
  std::vector<std::string> keys_;  // Every key when shuffling, and otherwise empty.
  EpochOrder order_;
};

}  // namespace crema
