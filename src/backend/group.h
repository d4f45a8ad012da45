// What lets several ranks, which are processes or threads, train one model.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace crema {

class Device;

// Replaces arrays in one device's memory with their sums over all ranks. Every rank starts the same
// sums in the same order, and gets the same bits.
class Reducer {
 public:
  virtual ~Reducer() = default;
  virtual std::string name() const { return "host memory"; }

  // The sum follows the work that is queued so far, and may run beside later work, which must leave
  // the array alone until Finish. `dtype` is float32 or float64.
  virtual void Start(void* data, int64_t count, DType dtype) = 0;
  // Helps the sums along, without waiting.
  virtual void Advance() {}
  // Later work follows all the sums that were started.
  virtual void Finish() = 0;
};

// One rank's end of a job. As a Reducer, it works on host memory.
class Group : public Reducer {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Every rank's `own`, in the order of the ranks.
  virtual std::vector<std::string> Gather(const std::string& own) = 0;
  // Waits until every rank that is a thread of this process has called it.
  virtual void MeetOtherThreads() {}
};

// The device's own reducer if it has one, and else one that goes through the group. The ranks
// settle that at the first sum.
std::shared_ptr<Reducer> MakeReducer(Device& device, const std::shared_ptr<Group>& group);

// A net's place in a job. Its batch is part number `own` of one that is `count` times as large.
struct Ranks {
  int own = 0, count = 1;
  Reducer* reducer = nullptr;
};

}  // namespace crema
