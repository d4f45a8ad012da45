add_executable(conformance run_cases.cc case.cc)
target_compile_options(conformance PRIVATE -O1)
target_link_libraries(conformance PRIVATE crema_runtime PkgConfig::gflags)

# Every case passes, but for those in pending.txt.
file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cases cases/*/*.golden)
list(TRANSFORM cases REPLACE "\\.golden$" "")
file(STRINGS pending.txt pending REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pending.txt)
list(REMOVE_ITEM cases ${pending})
set(CREMA_CONFORMANCE_CASES ${cases} PARENT_SCOPE)
list(JOIN cases "\n" lines)
file(CONFIGURE OUTPUT cases.txt CONTENT "${lines}\n")

foreach(case ${cases})
  add_test(NAME conformance/${case} COMMAND conformance ${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cases)
  set_tests_properties(conformance/${case} PROPERTIES LABELS conformance)
endforeach()
