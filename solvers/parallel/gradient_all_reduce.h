#pragma once

#include <functional>
#include <vector>

#include "runtime/net.h"

namespace crema {

// Averages a training net's gradients over the ranks, in buckets that leave while Backward still
// runs. Running statistics travel in each step too: that costs little, and it makes every step's
// state the same on all ranks, so a snapshot can be taken at any.
class GradientAllReduce {
 public:
  // The net must outlive it.
  explicit GradientAllReduce(Net& net);

  // Gives every rank the weights of rank 0.
  void ShareWeights();

  // PlanSequence::Backward, and then the averages of the gradients, the statistics and `loss`.
  void Backward(const float* loss_scale, double* loss);
  // The same sums in the same order, after a backward run that is over. So ranks may differ in
  // which of the two they call.
  void AfterBackward(double* loss);
  void AverageStatistics();

 private:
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
  std::vector<Bucket> gradients_;  // The last layers' first.
  Bucket statistics_{.holds_gradients = false};
  int64_t count_ = 0;
  Buffer packed_;
};

}  // namespace crema
