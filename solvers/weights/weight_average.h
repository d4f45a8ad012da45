#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/net.h"

namespace crema {
namespace proto {
class SolverState;
}

// An exponential moving average of all of a training net's weight blobs. It covers BatchNorm's
// statistics too, so that they match the averaged weights. With the decay d, after step t it is
//   Σ d^(t - i)·w_i / Σ d^(t - i), over the steps i from 1 to t,
// in which the starting weights have no part.
class WeightAverage {
 public:
  // `training` must outlive this object.
  WeightAverage(float decay, Net& training);

  // False until the first Update, unless an average was loaded.
  bool has_begun() const { return has_begun_; }

  // Use this in place of Net::ShareWeightsWith. The test net reads the average's memory, or the
  // training net's until the average has begun. Its packed weights are refreshed when that changes.
  void ShareWith(Net& test);

  // Adds the current weights to the average. Call it after each step.
  void Update();

  // Writes the training net's weights file, with the average in the place of the weights.
  void Save(const std::string& path) const;

  void Store(proto::SolverState& state) const;
  // If the state has no average, the next Update begins a new one.
  void Load(const proto::SolverState& state);
  // Continues from the other's average, if that has the same shapes.
  void TakeOver(const WeightAverage& other);

 private:
  // A test net's blob, and the number of the training net's weight that it stands for.
  struct Reader {
    std::shared_ptr<Blob> blob;
    size_t weight;
  };

  void SetBegun(bool has_begun);

  double decay_;
  Net& training_;
  std::vector<std::shared_ptr<Blob>> blobs_;  // One for each of the training net's weights.
  std::vector<Reader> readers_;
  bool has_begun_ = false;
  int steps_ = 0;  // Since the average began, which may be later than the run did.
};

}  // namespace crema
