# The test device: the CUDA module's own source, built for the host against stand-ins for NVIDIA's
# libraries. It needs no CUDA toolkit.
find_package(Boost REQUIRED COMPONENTS context)
crema_glob(stand_ins test_device/*.cc)
add_library(test_device MODULE ${CREMA_CUDA_SOURCES} ${stand_ins})
set_source_files_properties(${CREMA_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
target_include_directories(test_device BEFORE PRIVATE test_device)
target_compile_definitions(test_device PRIVATE
  CREMA_VERSION="${PROJECT_VERSION}" CREMA_NCCL_LIBRARY="libtest_device.so")
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
set_property(SOURCE test_device/card.cc
  PROPERTY COMPILE_DEFINITIONS CREMA_CUDA_ARCHITECTURES="${architectures}")
set_target_properties(test_device PROPERTIES CXX_VISIBILITY_PRESET hidden)
# A misaligned load faults on a GPU, so it traps here too.
target_compile_options(test_device PRIVATE -O1 -fno-strict-aliasing
  -fsanitize=alignment -fsanitize-undefined-trap-on-error)
target_link_libraries(test_device PRIVATE crema_core Boost::context ${CMAKE_DL_LIBS})
# It stands in for NCCL too, so dlopen must find it by name among the loaded libraries.
target_link_options(test_device PRIVATE LINKER:--no-undefined LINKER:-soname,libtest_device.so)

add_executable(gpu_tests device_test.cc operations_test.cc training_test.cc)
target_link_libraries(gpu_tests PRIVATE test_support)

add_executable(compare_with_cpu compare_with_cpu.cc)
target_link_libraries(compare_with_cpu PRIVATE test_support)
target_compile_options(compare_with_cpu PRIVATE -O2)

function(add_test_on_test_device name)
  add_test(NAME test_device/${name} COMMAND ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/conformance/cases)
  set_tests_properties(test_device/${name} PROPERTIES LABELS gpu
    ENVIRONMENT "CREMA_CUDA_MODULE=$<TARGET_FILE:test_device>;CREMA_TEST_GPU=1")
endfunction()

add_test_on_test_device(gpu_tests gpu_tests)
add_test_on_test_device(net_tests net_tests)
add_test_on_test_device(conformance conformance --gpu=0 ${CREMA_CONFORMANCE_CASES})
add_test_on_test_device(compare_with_cpu
  compare_with_cpu ${PROJECT_SOURCE_DIR}/models/resnet20/deploy.prototxt 4 3 16 16)

add_test(NAME gpu_check_runner COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_check.py)
set_tests_properties(gpu_check_runner PROPERTIES LABELS gpu)

if(CREMA_HAS_CUDA)
  set(generator ${PROJECT_SOURCE_DIR}/benchmarks/race_nets.py)
  add_custom_command(OUTPUT resnet50.prototxt mobilenet.prototxt
    COMMAND python3 -B ${generator} resnet50 64 resnet50.prototxt
    COMMAND python3 -B ${generator} mobilenet 64 mobilenet.prototxt
    DEPENDS ${generator})
  add_executable(cudnn_plan_tests cudnn_plans_test.cc resnet50.prototxt
    ${PROJECT_SOURCE_DIR}/src/backend/cuda/convolution/convolution_plan.cc
    ${PROJECT_SOURCE_DIR}/src/backend/cuda/convolution/unfolding.cc)
  set_property(SOURCE cudnn_plans_test.cc
    PROPERTY COMPILE_DEFINITIONS CREMA_TESTS_BINARY_DIR="${PROJECT_BINARY_DIR}/tests")
  target_compile_options(cudnn_plan_tests PRIVATE -O0)
  target_link_libraries(cudnn_plan_tests PRIVATE crema_runtime crema_cudnn GTest::gtest_main)
  add_test(NAME cudnn_plans COMMAND cudnn_plan_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # cuDNN builds the engines that compile at run time only if a driver takes their code.
  add_library(stub_driver SHARED stub_driver.cc)
  set_target_properties(stub_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stub_driver)
  set_tests_properties(cudnn_plans PROPERTIES LABELS gpu ENVIRONMENT_MODIFICATION
    "LD_LIBRARY_PATH=path_list_append:$<TARGET_FILE_DIR:stub_driver>;LD_LIBRARY_PATH=path_list_append:${CUDAToolkit_LIBRARY_DIR}")

  add_test(NAME cuda_kernels COMMAND Python3::Interpreter -B
    ${CMAKE_CURRENT_SOURCE_DIR}/test_kernels.py)
  set_tests_properties(cuda_kernels PROPERTIES LABELS gpu
    ENVIRONMENT CREMA_CUDA_MODULE=$<TARGET_FILE:crema_cuda>)

  find_library(CUPTI_LIBRARY cupti
    HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/lib64)
  find_path(CUPTI_INCLUDE_DIR cupti.h
    HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
  if(CUPTI_LIBRARY AND CUPTI_INCLUDE_DIR)
    add_library(kernel_timeline MODULE kernel_timeline.cc)
    target_include_directories(kernel_timeline SYSTEM
      PRIVATE ${CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(kernel_timeline PRIVATE crema_options ${CUPTI_LIBRARY})
  endif()
endif()
