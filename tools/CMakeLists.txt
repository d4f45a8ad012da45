# The Python package has the commands too.
crema_glob(sources *.cc */*.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(crema_commands STATIC ${sources})
target_compile_definitions(crema_commands PRIVATE CREMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(crema_commands
  PUBLIC crema_runtime PRIVATE nlohmann_json::nlohmann_json PkgConfig::gflags)

add_executable(crema main.cc)
set_target_properties(crema PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(crema PRIVATE crema_commands)
