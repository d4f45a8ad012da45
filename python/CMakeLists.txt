# The extensions behind the `crema` and `caffe` packages.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python3_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG REQUIRED)

function(crema_extension target name)
  crema_glob(sources ${ARGN})
  pybind11_add_module(${target} NO_EXTRAS ${sources})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/crema)
  target_compile_options(${target} PRIVATE -O1)
  target_compile_definitions(${target} PRIVATE CREMA_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE crema_caffe crema_commands)
endfunction()
crema_extension(crema_python _native native/*.cc native/dnn/*.cc)
crema_extension(crema_python_commands _commands native/commands/*.cc)
add_dependencies(crema_python crema_python_commands)
set_source_files_properties(native/dnn/images.cc PROPERTIES COMPILE_OPTIONS -O3)

# With these links, PYTHONPATH=build/python has both packages.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  caffe/*.py crema/*.py)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CREMA_CAFFE_SCHEMA}_pb2.py ${CMAKE_CURRENT_BINARY_DIR}/caffe/proto/caffe_pb2.py
  SYMBOLIC)
