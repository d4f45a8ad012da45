# find_package(Caffe) gives the target `caffe`, and the variables that Caffe's own package set.
include(${CMAKE_CURRENT_LIST_DIR}/../crema/crema-config.cmake)

# Without CPU_ONLY, a layer's source needs its .cu file. Programs often choose their mode by it too.
get_property(_crema_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if(NOT DEFINED Caffe_CPU_ONLY AND NOT "${_crema_languages}" MATCHES CUDA)
  message(STATUS "Caffe is crema, with CPU_ONLY defined; -DCaffe_CPU_ONLY=OFF leaves that out")
  set(Caffe_CPU_ONLY ON)
endif()
set(Caffe_HAVE_CUDA ON)
set(Caffe_HAVE_CUDNN OFF)
set(Caffe_DEFINITIONS)
if(Caffe_CPU_ONLY)
  set(Caffe_HAVE_CUDA OFF)
  set(Caffe_DEFINITIONS -DCPU_ONLY)
endif()

if(NOT TARGET caffe)
  add_library(caffe INTERFACE IMPORTED)
  target_compile_definitions(caffe INTERFACE ${Caffe_DEFINITIONS})
  _crema_link_caffe(caffe INTERFACE)
endif()
set(Caffe_LIBRARIES caffe)
get_target_property(Caffe_INCLUDE_DIRS crema::caffe INTERFACE_INCLUDE_DIRECTORIES)
