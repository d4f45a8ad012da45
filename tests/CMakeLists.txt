find_package(GTest REQUIRED)
include(GoogleTest)

crema_glob(sources backend/*.cc)
add_executable(backend_tests ${sources})
target_link_libraries(backend_tests PRIVATE crema_backend PkgConfig::highway GTest::gtest_main)
gtest_discover_tests(backend_tests PROPERTIES LABELS backend)

add_subdirectory(conformance)
add_subdirectory(gpu)
