add_executable(conformance run_cases.cc case.cc)
target_compile_options(conformance PRIVATE -O1)
target_link_libraries(conformance PRIVATE crema_runtime PkgConfig::gflags)

file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cases cases/*/*.golden)
list(TRANSFORM cases REPLACE "\\.golden$" "")
set(CREMA_CONFORMANCE_CASES ${cases} PARENT_SCOPE)
list(JOIN cases "\n" lines)
file(CONFIGURE OUTPUT cases.txt CONTENT "${lines}\n")

foreach(case ${cases})
  add_test(NAME conformance/${case} COMMAND conformance ${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cases)
  set_tests_properties(conformance/${case} PROPERTIES LABELS conformance)
endforeach()
