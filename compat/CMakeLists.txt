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

# A plugin has the headers' inline code and the layouts of their classes compiled in. So it fits only
# a library with the same headers and schema, which this id stands for.
set(interface_id ${generated}/caffe/detail/interface_id.hpp)
file(GLOB_RECURSE interface CONFIGURE_DEPENDS include/*.hpp)
list(APPEND interface ${schema}.proto)
add_custom_command(OUTPUT ${interface_id}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${interface}" -DVERSION=${PROJECT_VERSION} -DOUTPUT=${interface_id}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/write_interface_id.cmake
  DEPENDS ${interface} VERBATIM)
add_custom_target(caffe_schema DEPENDS ${schema}.pb.h ${interface_id})
include(cmake/layer_headers.cmake)

set_property(GLOBAL PROPERTY CREMA_CAFFE_HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include ${generated})
include(cmake/crema-plugins.cmake)
set(CREMA_CAFFE_GENERATED ${generated} PARENT_SCOPE)
set(CREMA_CAFFE_SCHEMA ${schema} PARENT_SCOPE)
set_property(SOURCE ${schema}.pb.cc PROPERTY COMPILE_OPTIONS -O1 -w)

set_property(SOURCE blob.cc PROPERTY COMPILE_OPTIONS -Wno-int-in-bool-context)  # For Blob<bool>.

crema_glob(sources *.cc layers/*.cc nets/*.cc solvers/*.cc util/*.cc)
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
