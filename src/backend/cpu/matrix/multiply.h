#pragma once

#include "backend/device.h"

namespace crema::cpu {

class CpuDevice;

// Computes float32 matrix products with crema's own kernels. It does not use the device's scratch,
// since a caller's operands may lie there.
class TunedMultiplier {
 public:
  explicit TunedMultiplier(CpuDevice& device) : device_(device) {}

  void Multiply(const MatrixProduct& product);

 private:
  CpuDevice& device_;
  Buffer workspace_;
  bool goes_backwards_ = false;
};

}  // namespace crema::cpu
