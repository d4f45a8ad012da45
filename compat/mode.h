// The per-thread settings behind Caffe::set_mode and its like, and the devices that they select.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "caffe/common.hpp"
#include "core/random.h"
#include "runtime/context.h"

namespace caffe::detail {

// The exception, if any, from one of the threads that a user's layer has started.
struct ThreadFailure {
  std::mutex mutex;
  std::exception_ptr thrown;
};

// Each thread has its own settings. So does each user's layer, whose settings replace the thread's
// while the layer is being called.
struct ThreadSettings {
  static ThreadSettings& Current();

  Caffe::Brew mode = Caffe::CPU;
  int gpu = 0;
  std::optional<crema::Random> seeds;
  uint64_t nets = 0;  // The number of nets that have drawn a seed from `seeds`.
  int solver_count = 1, solver_rank = 0;
  bool multiprocess = false;
  std::optional<Caffe::RNG> rng;
  std::shared_ptr<crema::Device> gpu_for_blobs, cpu_for_work;
  // These two are set only within a user's layer and the threads that it starts.
  std::shared_ptr<crema::Device> device_of_net;
  std::shared_ptr<ThreadFailure> failure;
};

template <class Dtype>
inline constexpr crema::DType kTypeOf = sizeof(Dtype) == 8 ? crema::DType::kFloat64
                                                           : crema::DType::kFloat32;

// Makes the context for a new net. Each net has its own, so that nets can run on different threads.
crema::Context NewContext(crema::DType dtype);

// Returns the device for a blob that belongs to no net.
std::shared_ptr<crema::Device> DeviceForBlob();
std::shared_ptr<crema::Device> HostDevice();
// Returns the device for the thread's matrix products. It uses all the cores, or, within a user's
// layer in a CPU net, those of that net.
std::shared_ptr<crema::Device> CpuForWork();

// Whether a new net would be on a GPU.
bool WantsUsableGpu();

// Waits for the program's own CUDA calls, which may be writing a blob.
void AwaitProgram(const crema::Device& device);

}  // namespace caffe::detail
