# Sets CREMA_HAS_CUDA if nvcc 13 and cuDNN are there, and the CUDA module is wanted.
option(CREMA_CUDA "Build the CUDA module if nvcc and cuDNN are found" ON)
option(CREMA_ALL_GPUS "Build machine code for every GPU, so that no driver need compile PTX" OFF)

# A driver compiles the newest PTX that its card can run, once, and caches the result.
if(CREMA_ALL_GPUS)
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 86-real 90 100-real 120)
elseif(NOT DEFINED CACHE{CMAKE_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90)
endif()

set(CREMA_HAS_CUDA OFF)
if(NOT CREMA_CUDA)
  return()
endif()

# For a project that requires 3.25, Debian 12's CMake fails on nvToolsExt, which CUDA 13 lacks.
set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
find_package(CUDAToolkit 13 QUIET)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT CUDNN_INCLUDE_DIR
   OR NOT CUDNN_LIBRARY)
  message(STATUS "No CUDA 13 with cuDNN 9 was found, so crema will run on the CPU only")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED OFF)
set(CREMA_HAS_CUDA ON)
