# Builds sources that were written for Caffe, or for a fork of it. See docs/migrating.md.
#
#   crema_add_caffe_plugin(NAME [FORK folder] [PROTO caffe.proto] SOURCES file...)
#     Makes libNAME.so, with the layers of those sources.
#
#   crema_use_caffe_fork(TARGET [FORK folder] [PROTO caffe.proto])
#     Builds a target that has all its sources, such as a layer's tests, in the same way.
#
# FORK has the fork's include/, and its src/caffe/proto/caffe.proto unless PROTO names another.
include_guard(GLOBAL)

function(crema_add_caffe_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  add_library(${name} MODULE ${arg_SOURCES})
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  crema_use_caffe_fork(${name} ${arg_UNPARSED_ARGUMENTS})
endfunction()

function(crema_use_caffe_fork target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FORK;PROTO" "")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${target}: expected FORK, PROTO or SOURCES before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_fork)
  get_target_property(sources ${target} SOURCES)
  target_include_directories(${target} BEFORE PRIVATE ${folder}/schema ${folder}/include)
  if(arg_FORK)
    get_filename_component(arg_FORK ${arg_FORK} ABSOLUTE)
    if(NOT IS_DIRECTORY ${arg_FORK}/include)
      message(FATAL_ERROR "${target}: the fork has no folder ${arg_FORK}/include")
    endif()
    _crema_link_fork_headers(${arg_FORK}/include ${folder}/include "${sources}")
    if(NOT arg_PROTO AND EXISTS ${arg_FORK}/src/caffe/proto/caffe.proto)
      set(arg_PROTO ${arg_FORK}/src/caffe/proto/caffe.proto)
    endif()
  endif()
  if(arg_PROTO)
    _crema_compile_fork_schema(${target} ${arg_PROTO} ${folder}/schema)
  endif()
  _crema_compile_cuda(${target} "${sources}")
  _crema_register_factory_types(${target} ${folder})

  # Classes that hold the fork's messages, such as Layer, differ from crema's, so they stay hidden.
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(NOT CMAKE_CXX_STANDARD)
    set_target_properties(${target} PROPERTIES CXX_STANDARD 14)  # Old sources use what C++17 removed.
  endif()
  target_compile_options(${target} PRIVATE "$<$<CONFIG:>:-O2;-DNDEBUG>")
  _crema_link_caffe(${target} PRIVATE)
endfunction()

# Caffe's targets linked these libraries, so a fork's sources take them for granted. Those that are
# installed are linked, and a missing one is an error only in a source that needs it.
function(_crema_link_caffe target scope)
  target_link_libraries(${target} ${scope} crema::caffe)
  target_link_options(${target} ${scope} LINKER:--as-needed)
  target_compile_definitions(${target} ${scope} USE_LEVELDB USE_LMDB)
  find_path(CREMA_OPENCV_HEADERS opencv2/core/core.hpp PATH_SUFFIXES opencv4 opencv5)
  find_path(CREMA_HDF5_HEADERS hdf5_hl.h PATH_SUFFIXES hdf5/serial)
  foreach(name OPENCV HDF5)
    if(CREMA_${name}_HEADERS)
      target_include_directories(${target} SYSTEM ${scope} ${CREMA_${name}_HEADERS})
      target_compile_definitions(${target} ${scope} USE_${name})
    endif()
  endforeach()
  foreach(name opencv_core opencv_highgui opencv_imgcodecs opencv_imgproc opencv_videoio hdf5 hdf5_hl
      openblas boost_filesystem boost_regex boost_thread)
    find_library(CREMA_${name}_LIBRARY ${name} PATH_SUFFIXES hdf5/serial)
    if(CREMA_${name}_LIBRARY)
      target_link_libraries(${target} ${scope} ${CREMA_${name}_LIBRARY})
    endif()
  endforeach()
endfunction()

# A header of the fork's is used if crema has none with its name, if it or its source file is among
# the sources, or if it is one of those that forks declared their own layers in before 2016. The fork's
# mkl_alternate.hpp is used too, since its math_functions.cpp needs that.
function(_crema_link_fork_headers from to sources)
  get_property(own_folders GLOBAL PROPERTY CREMA_CAFFE_HEADERS)
  list(TRANSFORM sources REPLACE "^(.*/)?([^/]+)\\.[a-z]+$" "\\2" OUTPUT_VARIABLE stems)
  set(irreplaceable blob blocking_queue common internal_thread layer layer_factory net solver syncedmem)
  file(REMOVE_RECURSE ${to})
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${from} ${from}/*)
  list(FILTER headers EXCLUDE REGEX "caffe\\.pb\\.h$")
  foreach(header ${headers})
    get_filename_component(stem ${header} NAME_WLE)
    set(is_used ON)
    foreach(own ${own_folders})
      if(EXISTS ${own}/${header} AND NOT stem IN_LIST stems AND NOT stem MATCHES "_layers$|^mkl_alternate$")
        set(is_used OFF)
      endif()
    endforeach()
    if(is_used AND stem IN_LIST irreplaceable AND header MATCHES "^caffe/(util/)?[^/]+$")
      message(FATAL_ERROR "Leave the fork's ${stem}.cpp out of the sources: crema's own takes its place")
    elseif(is_used)
      get_filename_component(parent ${to}/${header} DIRECTORY)
      file(MAKE_DIRECTORY ${parent})
      file(CREATE_LINK ${from}/${header} ${to}/${header} SYMBOLIC)
    endif()
  endforeach()
endfunction()

# A process can hold only one message with each full name, and has crema's caffe.LayerParameter. So
# the fork's messages get a package of their own, whose namespace is inline in `caffe`.
function(_crema_compile_fork_schema target proto folder)
  get_filename_component(proto ${proto} ABSOLUTE)
  # Two forks' plugins may have one name.
  set(contents "")
  get_property(is_generated SOURCE ${proto} PROPERTY GENERATED)
  if(NOT is_generated)
    file(SHA256 ${proto} contents)
  endif()
  string(SHA256 hash "${target};${contents}")
  string(SUBSTRING ${hash} 0 8 hash)
  set(name fork_${hash})
  file(CONFIGURE OUTPUT ${folder}/caffe/proto/caffe.pb.h CONTENT [[
#pragma once
#pragma GCC system_header

#define CREMA_CAFFE_HAS_FORKS_SCHEMA
namespace caffe {
inline namespace @name@ {}
}
#include "@name@.pb.h"
]] @ONLY)
  add_custom_command(OUTPUT ${folder}/${name}.pb.cc ${folder}/${name}.pb.h
    COMMAND sed -E "s/^[[:space:]]*package[[:space:]]+caffe[[:space:]]*;/package caffe.${name};/" ${proto} > ${name}.proto
    COMMAND protobuf::protoc --cpp_out=. ${name}.proto
    WORKING_DIRECTORY ${folder} DEPENDS ${proto} COMMENT "Compiling ${proto}" VERBATIM)
  add_custom_target(${target}_schema DEPENDS ${folder}/${name}.pb.h)
  add_dependencies(${target} ${target}_schema)
  target_sources(${target} PRIVATE ${folder}/${name}.pb.cc)
  set_property(SOURCE ${folder}/${name}.pb.cc PROPERTY COMPILE_OPTIONS -O0 -w)
endfunction()

# The .cu files count only in a project that has enabled the CUDA language.
function(_crema_compile_cuda target sources)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(sources AND CUDA IN_LIST languages)
    set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)  # Or CMake 3.25.1 needs nvToolsExt, which is gone.
    find_package(CUDAToolkit REQUIRED)
    if(NOT CMAKE_CUDA_STANDARD)
      set_target_properties(${target} PROPERTIES CUDA_STANDARD 17)  # Thrust needs it.
    endif()
    if(NOT sources MATCHES "math_functions\\.cu")
      target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gpu_math.cu)
    endif()
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
    target_link_libraries(${target} PRIVATE CUDA::cublas CUDA::cudart_static
      $<TARGET_NAME_IF_EXISTS:CUDA::curand>)
    return()
  endif()
  if(sources)
    message(STATUS "${target}: the project has no CUDA language, so its .cu files are left out")
  endif()
  target_compile_definitions(${target} PRIVATE CPU_ONLY)
endfunction()

# Caffe registers the types that have engines in layer_factory.cpp. So a fork's version of one is
# compiled inside a file that registers it, unless it does that itself.
function(_crema_register_factory_types target folder)
  get_target_property(sources ${target} SOURCES)
  foreach(type Convolution Deconvolution LRN Pooling ReLU Sigmoid Softmax TanH)
    string(TOLOWER ${type} stem)
    string(REPLACE olution "" stem ${stem})
    set(found ${sources})
    list(FILTER found INCLUDE REGEX "(^|/)${stem}_layer\\.cpp$")
    foreach(source ${found})
      get_filename_component(path ${source} ABSOLUTE)
      file(STRINGS ${path} registers REGEX "^[ \t]*REGISTER_LAYER_")
      if(NOT registers)
        file(CONFIGURE OUTPUT ${folder}/${type}.cpp
          CONTENT "#include \"${path}\"\nnamespace caffe { REGISTER_LAYER_CLASS(${type}); }\n")
        list(REMOVE_ITEM sources ${source})
        list(APPEND sources ${folder}/${type}.cpp)
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
endfunction()
