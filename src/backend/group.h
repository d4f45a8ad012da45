// The collective operations by which several ranks (processes or threads) train one model.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace crema {

class Device;

// An all-reduce, which replaces arrays in one device's memory with their sums over all ranks. Every
// rank starts the same sums in the same order, and gets bit-identical results.
class Reducer {
 public:
  virtual ~Reducer() = default;
  virtual std::string name() const { return "host memory"; }

  // The sum follows the work that is queued so far, and may run beside later work, which must leave
  // the array alone until Finish. `dtype` is float32 or float64.
  virtual void Start(void* data, int64_t count, DType dtype) = 0;
  // Makes progress on the sums that were started, without blocking.
  virtual void Advance() {}
  // Ensures that all the started sums are complete before any later work runs.
  virtual void Finish() = 0;
};

// One rank's connection to the other ranks of a job. As a Reducer, it works on host memory.
class Group : public Reducer {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Returns every rank's `own`, in the order of the ranks (an all-gather).
  virtual std::vector<std::string> Gather(const std::string& own) = 0;
  // Waits until every rank that is a thread of this process has called it.
  virtual void MeetOtherThreads() {}
};

// Returns the device's own reducer if it has one, and otherwise one that sums through the group.
// The ranks make that choice together, at the first sum.
std::shared_ptr<Reducer> MakeReducer(Device& device, const std::shared_ptr<Group>& group);

// A net's rank, `own`, in a job of `count` ranks. The net's batch is part number `own` of a global
// batch that is `count` times as large.
struct Ranks {
  int own = 0, count = 1;
  Reducer* reducer = nullptr;
};

}  // namespace crema
