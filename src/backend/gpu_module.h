// The boundary between crema and its CUDA module, which is loaded only when a GPU is asked for.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backend/device.h"
#include "backend/device_options.h"

namespace crema {

class GpuModule {
 public:
  using Properties = std::vector<std::pair<std::string, std::string>>;

  // Loads libcrema_cuda.so, or the file that CREMA_CUDA_MODULE names. Throws if that fails.
  static const GpuModule& Get();

  // All of these throw, with the cause, if there is no usable GPU.
  virtual int Count() const = 0;
  virtual Properties Describe(int gpu) const = 0;
  virtual std::shared_ptr<Device> Open(const DeviceOptions& options) const = 0;
  // Waits for what the program's own CUDA calls have queued on the default stream.
  virtual void AwaitDefaultStream(int gpu) const = 0;
  // Copies bytes. `to` and `from` may each be in the host's memory or in any GPU's.
  virtual void CopyAnywhere(void* to, const void* from, size_t bytes) const = 0;

 protected:
  ~GpuModule() = default;
};

}  // namespace crema

// The module's one exported function. It returns null if it was built with another version.
extern "C" [[gnu::visibility("default")]] const crema::GpuModule* CremaGpuModule(
    const char* version);
