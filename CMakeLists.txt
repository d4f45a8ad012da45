cmake_minimum_required(VERSION 3.25)
project(crema VERSION 0.1.0 LANGUAGES CXX)

option(CREMA_TESTS "Build the tests" ON)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_subdirectory(proto)
add_subdirectory(src)
add_subdirectory(layers)
add_subdirectory(solvers)
add_subdirectory(tools)
add_subdirectory(benchmarks)

if(CREMA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
