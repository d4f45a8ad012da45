# The installed tree refers to its own parts by relative paths, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(modules)
foreach(module crema_cuda crema_mpi)
  if(TARGET ${module})
    list(APPEND modules ${module})
  endif()
endforeach()

# Gives a target one run path for the build and the installed tree. CMake would otherwise pad the
# build's with an empty entry, which stands for the working folder. The folders of other projects'
# libraries are added, since NVIDIA's are often not where the system looks.
function(crema_run_path path)
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH "${path}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()
crema_run_path($ORIGIN crema_library crema_caffe ${modules})

# The wheel's libraries have the same names as the tree's. So a program that imports the Python
# package, for its Python layers, still has only one copy of each.
set_target_properties(crema_library crema_caffe PROPERTIES SOVERSION 0)
crema_glob(caffe_scripts python/scripts/*.py)

if(SKBUILD)
  crema_run_path($ORIGIN crema_python crema_python_commands)
  if(TARGET crema_cuda)
    # Where pip puts the packages of the `cuda` extra.
    set_property(TARGET crema_cuda APPEND PROPERTY INSTALL_RPATH
      $ORIGIN/../nvidia/cu13/lib $ORIGIN/../nvidia/cudnn/lib $ORIGIN/../nvidia/nccl/lib)
  endif()
  install(TARGETS crema_python crema_python_commands crema_library crema_caffe ${modules}
    LIBRARY DESTINATION crema COMPONENT python NAMELINK_SKIP)
  install(PROGRAMS ${caffe_scripts} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  install(FILES ${CREMA_CAFFE_SCHEMA}_pb2.py ${CREMA_CAFFE_SCHEMA}.proto
    DESTINATION caffe/proto COMPONENT python)
  return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME crema)
set(caffe_headers ${CMAKE_INSTALL_INCLUDEDIR}/crema/compat)
set(package_files ${CMAKE_INSTALL_LIBDIR}/cmake/crema)

file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
crema_run_path("$ORIGIN;$ORIGIN/${libraries_from_programs}" crema)
install(TARGETS crema)
install(TARGETS crema_library EXPORT crema INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS crema_caffe EXPORT crema INCLUDES DESTINATION ${caffe_headers})
install(DIRECTORY include/crema TYPE INCLUDE)
install(DIRECTORY compat/include/caffe DESTINATION ${caffe_headers})
install(DIRECTORY ${CREMA_CAFFE_GENERATED}/caffe DESTINATION ${caffe_headers}
  FILES_MATCHING PATTERN *.hpp PATTERN *.h PATTERN *.proto)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/crema
  USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE PATTERN *.caffemodel EXCLUDE)
install(DIRECTORY docs examples TYPE DOC)
install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)

# Each module is a package of its own, since each needs large libraries that the rest does not.
foreach(module ${modules})
  string(REPLACE crema_ "" component ${module})
  install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${component})
endforeach()

install(EXPORT crema NAMESPACE crema:: FILE crema-targets.cmake DESTINATION ${package_files})
write_basic_package_version_file(crema-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/crema-config.cmake ${PROJECT_BINARY_DIR}/crema-config-version.cmake
  compat/cmake/crema-plugins.cmake compat/cmake/gpu_math.cu
  DESTINATION ${package_files})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name crema crema-caffe)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# Caffe's names for the tools, as links. They would hide a real Caffe, so they are only installed
# when asked for: cmake --install build --component caffe-tools
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/old_names)
foreach(tool caffe classification compute_image_mean convert_annoset convert_cifar_data
    convert_imageset convert_mnist_data convert_mnist_siamese_data create_label_map
    extract_features get_image_size upgrade_net_proto_binary upgrade_net_proto_text upgrade_solver_proto_text)
  foreach(name ${tool} ${tool}.bin)
    file(CREATE_LINK crema ${PROJECT_BINARY_DIR}/old_names/${name} SYMBOLIC)
  endforeach()
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/old_names/ TYPE BIN COMPONENT caffe-tools EXCLUDE_FROM_ALL)
install(PROGRAMS ${caffe_scripts} TYPE BIN COMPONENT caffe-tools EXCLUDE_FROM_ALL)

# Caffe's names for its library, headers and CMake package. The library is a linker script.
set(old_build_names ${PROJECT_BINARY_DIR}/old_build_names)
file(CONFIGURE OUTPUT ${old_build_names}/libcaffe.so
  CONTENT "INPUT(libcrema_caffe.so AS_NEEDED(-lglog -lgflags -lprotobuf))\n")
file(CREATE_LINK crema/compat/caffe ${old_build_names}/caffe SYMBOLIC)
set(optional COMPONENT caffe-tools EXCLUDE_FROM_ALL)
install(FILES ${old_build_names}/libcaffe.so TYPE LIB ${optional})
install(FILES ${old_build_names}/caffe TYPE INCLUDE ${optional})
install(FILES compat/cmake/CaffeConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Caffe ${optional})

include(cmake/debian.cmake)
