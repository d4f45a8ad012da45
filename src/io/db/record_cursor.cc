#include "io/db/record_cursor.h"

namespace crema {

RecordCursor::RecordCursor(std::string path, bool shuffles)
    : path_(std::move(path)), database_(DatabaseReader::Open(path_)) {
  if (!shuffles) return;
  do {
    keys_.emplace_back(database_->key());
  } while (database_->Next());
}

std::string RecordCursor::Name() const {
  return path_ + ": record \"" + std::string(database_->key()) + '"';
}

void RecordCursor::MoveTo(uint64_t serial, const Random& random) {
  if (!keys_.empty()) {
    database_->Seek(keys_[order_.At(serial, Count(), random)]);
  } else if (serial == serial_ + 1) {
    database_->Next();
  } else if (serial != serial_) {
    const uint64_t count = Count();
    for (; serial_ % count != serial % count; ++serial_) database_->Next();
  }
  serial_ = serial;
}

}  // namespace crema
