#include "backend/gpu_module.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/check.h"

namespace crema {
namespace {

const GpuModule& Load() {
  const char* chosen = std::getenv("CREMA_CUDA_MODULE");
  const char* path = chosen ? chosen : "libcrema_cuda.so";
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "CremaGpuModule") : nullptr;
  if (!entry) Fail("no usable GPU: cannot load crema's CUDA module: ", dlerror());
  const GpuModule* module = reinterpret_cast<decltype(&CremaGpuModule)>(entry)(CREMA_VERSION);
  Require(module != nullptr, "no usable GPU: ", path, " is not from crema " CREMA_VERSION);
  return *module;
}

}  // namespace

const GpuModule& GpuModule::Get() {
  static const GpuModule& module = Load();
  return module;
}

}  // namespace crema
