// What the calling thread's Caffe::set_mode and its like have chosen.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "caffe/common.hpp"
#include "core/random.h"
#include "runtime/context.h"

namespace caffe::detail {

// What one of a user's layer's own threads has thrown.
struct ThreadFailure {
  std::mutex mutex;
  std::exception_ptr thrown;
};

// Each thread has these. So has each user's layer, whose take their place while it is called.
struct ThreadSettings {
  static ThreadSettings& Current();

  Caffe::Brew mode = Caffe::CPU;
  int gpu = 0;
  std::optional<crema::Random> seeds;
  uint64_t nets = 0;
  int solver_count = 1, solver_rank = 0;
  bool multiprocess = false;
  std::optional<Caffe::RNG> rng;
  std::shared_ptr<crema::Device> gpu_for_blobs, cpu_for_work;
  // These two are null but in a user's layer and the threads that it starts.
  std::shared_ptr<crema::Device> device_of_net;
  std::shared_ptr<ThreadFailure> failure;
};

template <class Dtype>
inline constexpr crema::DType kTypeOf = sizeof(Dtype) == 8 ? crema::DType::kFloat64
                                                           : crema::DType::kFloat32;

// For a new net. Each has its own, so that nets can run on different threads.
crema::Context NewContext(crema::DType dtype);

// For a blob that belongs to no net.
std::shared_ptr<crema::Device> DeviceForBlob();
std::shared_ptr<crema::Device> HostDevice();
// For the thread's matrix products. It has all the cores, or in a user's layer those of its net.
std::shared_ptr<crema::Device> CpuForWork();

// Whether a new net would be on a GPU.
bool WantsUsableGpu();

// Waits for the program's own CUDA calls, which may be writing a blob.
void AwaitProgram(const crema::Device& device);

}  // namespace caffe::detail
