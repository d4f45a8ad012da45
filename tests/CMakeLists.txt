find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

crema_glob(sources backend/*.cc)
add_executable(backend_tests ${sources})
target_link_libraries(backend_tests PRIVATE crema_backend PkgConfig::highway GTest::gtest_main)
gtest_discover_tests(backend_tests PROPERTIES LABELS backend)

# The threads again, by themselves, under ThreadSanitizer, which no other sanitizer may join.
if(NOT CREMA_SANITIZE)
  set(cpu ${PROJECT_SOURCE_DIR}/src/backend/cpu)
  add_executable(thread_races backend/thread_pool_test.cc ${cpu}/thread_pool.cc ${cpu}/workers.cc
    ${cpu}/thread_count.cc)
  target_compile_options(thread_races PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(thread_races PRIVATE -fsanitize=thread)
  target_link_libraries(thread_races PRIVATE crema_core GTest::gtest_main)
  # It cannot follow a fork, nor start with as much address randomisation as new kernels have.
  add_test(NAME thread_races COMMAND setarch -R $<TARGET_FILE:thread_races> --gtest_filter=-*Fork*)
  set_tests_properties(thread_races PROPERTIES LABELS backend)
endif()

# These tests only describe work for the library to do, so optimising them would waste build time.
crema_glob(sources support/*.cc)
add_library(test_support STATIC ${sources})
target_compile_options(test_support PUBLIC -O0)
target_link_libraries(test_support PUBLIC crema_runtime GTest::gtest_main)

crema_glob(sources core/*.cc io/*.cc)
add_executable(host_tests ${sources})
target_link_libraries(host_tests PRIVATE test_support leveldb::leveldb PkgConfig::lmdb)
set_property(SOURCE io/manual_test.cc
  PROPERTY COMPILE_DEFINITIONS CREMA_DOCS="${PROJECT_SOURCE_DIR}/docs")
gtest_discover_tests(host_tests PROPERTIES LABELS host)

# With CREMA_TEST_GPU set, these run on GPU 0.
crema_glob(sources api/*.cc compat/*.cc layers/*.cc runtime/*.cc solvers/*.cc)
add_executable(net_tests ${sources} ../examples/activation/softsign_layer.cc)
find_library(HDF5_HL_LIBRARY hdf5_hl HINTS ${hdf5_LIBRARY_DIRS} REQUIRED)
target_link_libraries(net_tests PRIVATE test_support crema::caffe PkgConfig::hdf5 ${HDF5_HL_LIBRARY})
gtest_discover_tests(net_tests NO_PRETTY_VALUES PROPERTIES LABELS net)

# It replaces operator new, as the sanitizers do.
if(NOT CREMA_SANITIZE)
  add_executable(allocation_tests allocations/allocation_test.cc runtime/random_net.cc)
  target_link_libraries(allocation_tests PRIVATE test_support)
  gtest_discover_tests(allocation_tests PROPERTIES LABELS net)
endif()

# They need the packages of requirements.txt.
set(environment CREMA=$<TARGET_FILE:crema> CREMA_BUILD=${PROJECT_BINARY_DIR}
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/tools)
crema_glob(scripts tools/test_*.py)
if(CREMA_PYTHON)
  crema_glob(python_scripts python/test_*.py)
endif()
foreach(script ${scripts} ${python_scripts})
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${script})
  cmake_path(REMOVE_EXTENSION name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES LABELS tools ENVIRONMENT "${environment}" TIMEOUT 600)
endforeach()

add_test(NAME faults COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/faults/faults.py
  $<TARGET_FILE:crema>)
# Freed memory in AddressSanitizer's quarantine would look like a leak.
set_tests_properties(faults PROPERTIES LABELS tools TIMEOUT 600
  ENVIRONMENT ASAN_OPTIONS=quarantine_size_mb=0:thread_local_quarantine_size_kb=0)

# It is always compiled, and linked only where there is libFuzzer.
crema_glob(sources fuzz/*.cc)
add_library(readers_to_fuzz OBJECT ${sources})
target_link_libraries(readers_to_fuzz PUBLIC crema_runtime PkgConfig::hdf5)
if(CREMA_SANITIZE MATCHES fuzzer)
  # The tuned kernels read no files, and take many minutes to compile with the sanitizers.
  target_compile_options(crema_backend PRIVATE -fno-sanitize=all -O0)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE readers_to_fuzz)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()

add_subdirectory(conformance)
add_subdirectory(gpu)
add_subdirectory(plugins)
