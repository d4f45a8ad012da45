add_executable(pyramid pyramid.cc)
target_link_libraries(pyramid PRIVATE crema_runtime)
