#pragma once

#include <array>
#include <vector>

#include "runtime/blob.h"
#include "solvers/rules/update_kernel.h"
#include "solvers/rules/update_rules.h"

namespace caffe::detail {

// Applies crema's update rules to one weight blob at a time, on its device. A built-in solver does
// the whole update in one sweep, but a subclass may replace any part, so these parts are separate.
class BlobUpdate {
 public:
  struct Operands {
    double rate = 1;
    float decay_mult = 0;
    int iteration = 0;
    std::array<void*, 2> history = {};  // In device memory.
  };

  explicit BlobUpdate(std::shared_ptr<crema::Device> device) : device_(std::move(device)) {}
  crema::Device& device() const { return *device_; }

  // Replaces the diff with the rule's step, and leaves the data alone.
  void TransformDiff(const crema::UpdateRule& rule, crema::Blob& blob, const Operands& operands);
  void ScaleDiff(crema::Blob& blob, double factor);
  // data -= diff
  void SubtractDiff(crema::Blob& blob);

 private:
  void Apply(const crema::UpdateRule& rule, crema::Blob& blob, void* weights,
             const Operands& operands);

  std::shared_ptr<crema::Device> device_;
  crema::Buffer state_, segments_, weights_;
};

}  // namespace caffe::detail
