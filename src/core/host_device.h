#pragma once

// Marks arithmetic that is compiled for both the CPU and the GPU.
#ifdef __CUDACC__
#define CREMA_HOST_DEVICE __host__ __device__
#else
#define CREMA_HOST_DEVICE
#endif
