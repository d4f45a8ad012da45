# What every device needs, the CUDA module included.
crema_glob(sources core/*.cc backend/device.cc)
add_library(crema_core STATIC ${sources})
target_link_libraries(crema_core PUBLIC crema_options)

crema_glob(sources backend/plain/*.cc backend/cpu/*.cc backend/cpu/*/*.cc)
add_library(crema_backend STATIC ${sources})
target_link_libraries(crema_backend
  PUBLIC crema_core Threads::Threads
  PRIVATE PkgConfig::highway PkgConfig::openblas)
