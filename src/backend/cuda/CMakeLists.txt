# Writes a .cu for each folder that has portable kernels. The test device compiles them too.
crema_glob(headers
  ${PROJECT_SOURCE_DIR}/src/*/*_kernel.h ${PROJECT_SOURCE_DIR}/src/*/*/*_kernel.h
  ${PROJECT_SOURCE_DIR}/layers/*/*_kernel.h
  ${PROJECT_SOURCE_DIR}/solvers/*_kernel.h ${PROJECT_SOURCE_DIR}/solvers/*/*_kernel.h)
list(TRANSFORM headers REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
crema_glob(sources *.cc convolution/*.cc convolution/*.cu kernels/*.cu)
foreach(path ${folders})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${path})
  file(GLOB includes RELATIVE ${PROJECT_SOURCE_DIR} ${path}/*_kernel.h)
  list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"")
  list(JOIN includes "\n" includes)
  string(MAKE_C_IDENTIFIER ${folder} name)
  configure_file(portable_kernels.cu.in ${name}_kernels.cu @ONLY)
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name}_kernels.cu)
endforeach()
set(CREMA_CUDA_SOURCES ${sources} CACHE INTERNAL "The module's sources, less those that call cuDNN")

if(NOT CREMA_HAS_CUDA)
  return()
endif()

crema_glob(cudnn_sources cudnn/*.cc)
add_library(crema_cudnn STATIC ${cudnn_sources})
target_include_directories(crema_cudnn SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
target_link_libraries(crema_cudnn PUBLIC crema_core CUDA::cudart_static ${CUDNN_LIBRARY})

add_library(crema_cuda MODULE ${sources})
set_target_properties(crema_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)
target_link_libraries(crema_cuda PRIVATE crema_cudnn CUDA::cublas ${CMAKE_DL_LIBS})
target_link_options(crema_cuda PRIVATE LINKER:--no-undefined)
# CMake 3.25 drops CUDA_STANDARD 20 without a word. Line information slows no kernel, and lets
# compute-sanitizer name the line at fault. Warning 445 objects to the lambdas of VisitType.
target_compile_options(crema_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-diag-suppress=445>
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr;-lineinfo;-Xcompiler=-fvisibility=hidden>")
set_property(SOURCE module.cc PROPERTY COMPILE_DEFINITIONS CREMA_VERSION="${PROJECT_VERSION}")
