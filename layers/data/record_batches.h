#pragma once

#include <algorithm>

#include "graph/data_source.h"

namespace crema {

// The base of sources that cycle through a set of records. Run number n always gets batch number n,
// so resuming needs no saved position. Each rank gets its own part of that batch.
class RecordBatches : public DataSource {
 public:
  bool varies() const override { return last_record_ > 0; }
  void EndAfterOneEpoch() override { last_record_ = CountRecords(); }

  std::vector<Shape> StagedShapes(const Frame& f) const override {
    return f.TopsWithRows(
        std::clamp<int64_t>(last_record_ - static_cast<int64_t>(first_serial_), 0, batch_size_));
  }

  void Stage(const Frame& f, uint64_t run) final {
    first_serial_ = (run * f.ranks.count + f.ranks.own) * batch_size_;
    StageBatch(f, first_serial_);
  }

 protected:
  explicit RecordBatches(uint32_t batch_size) : batch_size_(batch_size) {
    RequireField(batch_size > 0, "batch_size", "must be positive");
  }

  int64_t batch_size() const { return batch_size_; }

  static const std::string& RequireSource(const std::string& source) {
    RequireField(!source.empty(), "source", "is missing");
    return source;
  }

 private:
  // `first` counts the records before this batch, over all epochs.
  virtual void StageBatch(const Frame& f, uint64_t first) = 0;

  int64_t batch_size_, last_record_ = 0;
  uint64_t first_serial_ = 0;
};

}  // namespace crema
