#pragma once

#include <functional>
#include <vector>

#include "runtime/net.h"

namespace crema {

// Averages a training net's gradients over the ranks, in buckets that are sent while Backward still
// runs. Running statistics are averaged in each step too. That costs little, and keeps the state
// the same on all ranks, so a snapshot can be taken after any step.
class GradientAllReduce {
 public:
  // The net must outlive this object.
  explicit GradientAllReduce(Net& net);

  // Gives every rank the weights of rank 0.
  void ShareWeights();

  // Runs PlanSequence::Backward, and averages the gradients, the running statistics and `loss`.
  // Both pointers are to device memory.
  void Backward(const float* loss_scale, double* loss);
  // Averages the same things after a backward run that has already finished. It does the same sums
  // in the same order, so some ranks may call Backward while others call this.
  void AfterBackward(double* loss);
  void AverageStatistics();

 private:
  // One weight blob in a bucket. Offsets count values from the start of `packed_`.
  struct Part {
    int weight;
    int64_t offset;
  };
  struct Bucket {
    std::vector<Part> parts;
    int64_t offset = 0, count = 0;
    bool holds_gradients = true;
  };

  void Add(Bucket& bucket, int weight);
  Tensor Own(const Bucket& bucket, const Part& part) const;
  void* Packed(int64_t offset) const;
  void SendLossAndStatistics(double* loss);
  void UnpackAll();
  void Send(const Bucket& bucket);
  void Unpack(const Bucket& bucket);

  Net& net_;
  Device& device_;
  Ranks ranks_;
  DType dtype_;
  std::vector<int> users_;         // For each weight, how many layers add to its gradient.
  std::vector<Bucket> gradients_;  // The last layers' weights come first.
  Bucket statistics_{.holds_gradients = false};
  int64_t count_ = 0;
  Buffer packed_;
};

}  // namespace crema
