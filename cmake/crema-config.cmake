# find_package(crema) gives crema::crema, which needs nothing else, crema::caffe, and the
# functions of crema-plugins.cmake.
include(${CMAKE_CURRENT_LIST_DIR}/crema-targets.cmake)

# Caffe's headers include these libraries'. If one is missing, only using crema::caffe fails.
find_package(Boost QUIET)
find_package(Protobuf QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(gflags QUIET IMPORTED_TARGET gflags)
  pkg_check_modules(glog QUIET IMPORTED_TARGET libglog)
endif()

get_target_property(_crema_headers crema::caffe INTERFACE_INCLUDE_DIRECTORIES)
set_property(GLOBAL PROPERTY CREMA_CAFFE_HEADERS ${_crema_headers})
include(${CMAKE_CURRENT_LIST_DIR}/crema-plugins.cmake)
