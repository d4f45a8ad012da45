# What every device needs, the CUDA module included.
crema_glob(sources core/*.cc core/*/*.cc backend/device.cc backend/reference/pointwise.cc)
add_library(crema_core STATIC ${sources})
target_link_libraries(crema_core PUBLIC crema_options)

crema_glob(sources backend/*.cc backend/reference/*.cc backend/cpu/*.cc backend/cpu/*/*.cc
  distributed/*.cc ops/*.cc)
list(FILTER sources EXCLUDE REGEX "backend/(device|reference/pointwise).cc$")
add_library(crema_backend STATIC ${sources})
target_link_libraries(crema_backend
  PUBLIC crema_core Threads::Threads
  PRIVATE PkgConfig::highway PkgConfig::openblas ${CMAKE_DL_LIBS})
set_property(SOURCE backend/gpu_module.cc distributed/mpi_job.cc
  PROPERTY COMPILE_DEFINITIONS CREMA_VERSION="${PROJECT_VERSION}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE backend/cpu/int8/dots_avx2.cc PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE backend/cpu/int8/dots_avx_vnni.cc PROPERTY COMPILE_OPTIONS -mavxvnni)
  set_property(SOURCE backend/cpu/int8/dots_avx512_vnni.cc PROPERTY COMPILE_OPTIONS -mavx512vnni)
endif()

add_subdirectory(backend/cuda)
add_subdirectory(distributed/mpi)

crema_glob(sources io/*.cc io/*/*.cc)
add_library(crema_io STATIC ${sources})
target_link_libraries(crema_io
  PUBLIC crema_core crema_proto PkgConfig::glog
  PRIVATE leveldb::leveldb PkgConfig::hdf5 PkgConfig::icu PkgConfig::images PkgConfig::lmdb
    PkgConfig::zip PkgConfig::expat nlohmann_json::nlohmann_json ZLIB::ZLIB ${CMAKE_DL_LIBS})

# libcrema.so, which the command, the Caffe library, Python and plugins all share: a process may
# have only one copy of the schema and of the layer types. layers/ and solvers/ add their files.
crema_glob(sources api/*.cc graph/*.cc graph/*/*.cc onnx/*.cc onnx/*/*.cc onnx/*/*/*.cc
  runtime/*.cc runtime/*/*.cc)
add_library(crema_library SHARED ${sources})
set_target_properties(crema_library PROPERTIES
  OUTPUT_NAME crema EXPORT_NAME crema LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(crema_library PRIVATE
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,crema_backend,crema_io,crema_core,crema_proto>")
set_property(TARGET crema_library PROPERTY LINK_LIBRARY_OVERRIDE
  WHOLE_ARCHIVE,crema_backend,crema_io,crema_core,crema_proto)
set_property(SOURCE graph/python/interpreter.cc
  PROPERTY COMPILE_DEFINITIONS CREMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(crema_library PRIVATE crema_onnx_proto)
target_include_directories(crema_library PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_options(crema_library PRIVATE LINKER:-Bsymbolic-functions)
target_include_directories(crema_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(crema_library INTERFACE cxx_std_20)
add_library(crema::crema ALIAS crema_library)

# For crema's own programs, which see its inner headers too.
add_library(crema_runtime INTERFACE)
target_include_directories(crema_runtime SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(crema_runtime
  INTERFACE crema_library crema_options protobuf::libprotobuf PkgConfig::glog Threads::Threads)
