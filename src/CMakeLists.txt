# What every device needs, the CUDA module included.
crema_glob(sources core/*.cc backend/device.cc)
add_library(crema_core STATIC ${sources})
target_link_libraries(crema_core PUBLIC crema_options)

crema_glob(sources backend/gpu_module.cc backend/plain/*.cc backend/cpu/*.cc backend/cpu/*/*.cc)
add_library(crema_backend STATIC ${sources})
target_link_libraries(crema_backend
  PUBLIC crema_core Threads::Threads
  PRIVATE PkgConfig::highway PkgConfig::openblas ${CMAKE_DL_LIBS})
set_property(SOURCE backend/gpu_module.cc
  PROPERTY COMPILE_DEFINITIONS CREMA_VERSION="${PROJECT_VERSION}")

add_subdirectory(backend/cuda)

crema_glob(sources io/*.cc io/*/*.cc)
add_library(crema_io STATIC ${sources})
target_link_libraries(crema_io
  PUBLIC crema_core crema_proto PkgConfig::glog
  PRIVATE leveldb::leveldb PkgConfig::hdf5 PkgConfig::images PkgConfig::lmdb ZLIB::ZLIB)

# layers/ and solvers/ add their files to this.
crema_glob(sources graph/*.cc runtime/*.cc)
add_library(crema_runtime STATIC ${sources})
target_link_libraries(crema_runtime PUBLIC crema_backend crema_io)
