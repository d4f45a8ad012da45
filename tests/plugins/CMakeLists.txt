# A small fork of Caffe, and two programs. tests/python/test_plugins.py runs them.
set(proto ${CMAKE_CURRENT_BINARY_DIR}/caffe.proto)
add_custom_command(OUTPUT ${proto}
  COMMAND sed -e "/plugin_settings/d" -e "s/.caffe.InterpParameter interp_param/StretchParameter stretch_param/"
    -e "s/ \\.caffe\\./ /" ${CREMA_CAFFE_SCHEMA}.proto ${CMAKE_CURRENT_SOURCE_DIR}/fork/stretch.proto > ${proto}
  DEPENDS caffe_schema ${CREMA_CAFFE_SCHEMA}.proto fork/stretch.proto VERBATIM)
crema_glob(sources fork/layers/*.cc fork/layers/*.cu)
crema_add_caffe_plugin(fork_layers FORK fork PROTO ${proto} SOURCES ${sources})

foreach(program classify_images write_records)
  add_executable(${program} ${program}.cc)
  crema_use_caffe_fork(${program})
endforeach()

# They only describe small work, so optimising them would waste build time.
foreach(target classify_images fork_layers write_records)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 11)
endforeach()
