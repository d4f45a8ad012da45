# Caffe's C++ API, as libcrema_caffe.so. Its schema is derived from crema's own.
find_package(Boost REQUIRED)

add_executable(write_caffe_schema schema/write_caffe_schema.cc)
target_compile_options(write_caffe_schema PRIVATE -O0)
target_link_libraries(write_caffe_schema PRIVATE crema_options crema_proto)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schema ${generated}/caffe/proto/caffe)
file(MAKE_DIRECTORY ${generated}/caffe/proto)
add_custom_command(OUTPUT ${schema}.proto ${schema}.pb.cc ${schema}.pb.h ${schema}_pb2.py
  COMMAND write_caffe_schema ${schema}.proto
  COMMAND protobuf::protoc --proto_path=${generated} --cpp_out=${generated}
    --python_out=${generated} ${schema}.proto
  DEPENDS write_caffe_schema
  COMMENT "Deriving Caffe's schema")
add_custom_target(caffe_schema DEPENDS ${schema}.pb.h)
set(CREMA_CAFFE_SCHEMA ${schema} PARENT_SCOPE)
set_property(SOURCE ${schema}.pb.cc PROPERTY COMPILE_OPTIONS -O1 -w)

crema_glob(sources *.cc nets/*.cc solvers/*.cc)
add_library(crema_caffe SHARED ${sources} ${schema}.pb.cc)
add_dependencies(crema_caffe caffe_schema)
set_target_properties(crema_caffe PROPERTIES
  EXPORT_NAME caffe LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(crema_caffe PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(crema_caffe SYSTEM
  PUBLIC $<BUILD_INTERFACE:${generated}> PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(crema_caffe
  PUBLIC Boost::headers protobuf::libprotobuf PkgConfig::glog PkgConfig::gflags
  PRIVATE crema_runtime)
add_library(crema::caffe ALIAS crema_caffe)
