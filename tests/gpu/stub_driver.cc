// Enough of NVIDIA's driver for cuDNN to load the kernels that it compiles at run time. They never
// run. Each call returns 0, which is success, and reads only the argument that it must answer in.
#include <cstddef>

namespace {

template <class T>
int Answer(T* place, T value) {
  *place = value;
  return 0;
}

int GiveHandle(void** place) {
  static int dummy;
  return Answer<void*>(place, &dummy);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
#pragma GCC visibility push(default)
extern "C" {
int cuDriverGetVersion(int* version) { return Answer(version, 13000); }
int cuDeviceGetCount(int* count) { return Answer(count, 1); }
int cuDeviceGet(int* device) { return Answer(device, 0); }
int cuCtxGetCurrent(void** context) { return GiveHandle(context); }
int cuCtxGetLimit(size_t* limit) { return Answer<size_t>(limit, 1024); }
int cuLibraryLoadData(void** library) { return GiveHandle(library); }
int cuLibraryGetKernel(void** kernel) { return GiveHandle(kernel); }
int cuKernelGetAttribute(int* value) { return Answer(value, 0); }

// cuDNN wants these to exist.
int cuCtxPopCurrent() { return 0; }
int cuCtxPushCurrent() { return 0; }
int cuGetErrorName() { return 0; }
int cuGetErrorString() { return 0; }
int cuKernelSetAttribute() { return 0; }
int cuLaunchCooperativeKernel() { return 0; }
int cuLaunchKernel() { return 0; }
int cuLaunchKernelEx() { return 0; }
int cuLibraryLoadFromFile() { return 0; }
int cuLibraryUnload() { return 0; }
int cuLinkAddData() { return 0; }
int cuLinkComplete() { return 0; }
int cuLinkCreate() { return 0; }
int cuLinkDestroy() { return 0; }
int cuOccupancyMaxPotentialClusterSize() { return 0; }
int cuStreamGetCtx() { return 0; }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
