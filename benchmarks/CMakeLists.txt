add_executable(pyramid pyramid.cc)
target_link_libraries(pyramid PRIVATE crema_runtime)

add_executable(api_crema api_crema.cc)
target_link_libraries(api_crema PRIVATE crema::crema)

add_executable(api_caffe api_caffe.cc)
target_link_libraries(api_caffe PRIVATE crema::caffe)

add_executable(step_caffe step_caffe.cc)
target_link_libraries(step_caffe PRIVATE crema::caffe)
