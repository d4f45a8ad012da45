#pragma once

#include "backend/device.h"

namespace crema::cpu {

class CpuDevice;

// Matrix products by crema's own kernels. Float32 only. It leaves the device's scratch alone, since
// a caller's operands may lie there.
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
