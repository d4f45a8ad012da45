# The schema has a file for each family of layers, so that a layer includes only its own settings.
crema_glob(schemas *.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(outputs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM stem)
  list(APPEND outputs ${generated}/proto/${stem}.pb.cc ${generated}/proto/${stem}.pb.h)
endforeach()
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${outputs}
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${schemas}
  DEPENDS ${schemas}
  COMMENT "Compiling the schema")

add_library(crema_proto STATIC ${outputs})
set_target_properties(crema_proto PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
target_compile_options(crema_proto PRIVATE -O1)  # Half the build time; bulk data is a memcpy anyway.
target_include_directories(crema_proto SYSTEM PUBLIC ${generated})
target_link_libraries(crema_proto PUBLIC protobuf::libprotobuf)

# ONNX's own schema. Its symbols are hidden, so that a program can link ONNX's library too.
set(outputs ${generated}/onnx_schema/onnx.pb.cc ${generated}/onnx_schema/onnx.pb.h)
file(MAKE_DIRECTORY ${generated}/onnx_schema)
add_custom_command(OUTPUT ${outputs}
  COMMAND protobuf::protoc --proto_path=${ONNX_SCHEMA_DIR} --cpp_out=${generated}/onnx_schema onnx.proto
  DEPENDS ${ONNX_SCHEMA_DIR}/onnx.proto
  COMMENT "Compiling ONNX's schema")
add_library(crema_onnx_proto STATIC ${outputs})
set_target_properties(crema_onnx_proto PROPERTIES
  COMPILE_WARNING_AS_ERROR OFF CXX_VISIBILITY_PRESET hidden)
target_compile_options(crema_onnx_proto PRIVATE -O1)
target_link_libraries(crema_onnx_proto PUBLIC protobuf::libprotobuf)
