# `cpack` in the build folder makes the Debian packages. dpkg-shlibdeps finds what each one needs.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The crema project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A fast replacement for Caffe")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_COMPONENTS_ALL crema caffe-tools)
set(same_version "crema (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_CREMA_PACKAGE_NAME crema)
set(CPACK_DEBIAN_CREMA_DESCRIPTION "The command, the libraries, their headers and the model zoo.")
# For building against Caffe's API.
set(CPACK_DEBIAN_CREMA_PACKAGE_SUGGESTS
  "libboost-dev, libgflags-dev, libgoogle-glog-dev, libprotobuf-dev, pkgconf, protobuf-compiler")

set(CPACK_DEBIAN_CAFFE-TOOLS_DESCRIPTION "caffe, libcaffe, parse_log.py and the other old names.")
set(CPACK_DEBIAN_CAFFE-TOOLS_PACKAGE_SUGGESTS "graphviz, python3, python3-matplotlib")
set(CPACK_DEBIAN_CAFFE-TOOLS_PACKAGE_DEPENDS ${same_version})
set(CPACK_DEBIAN_CAFFE-TOOLS_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_CAFFE-TOOLS_PACKAGE_CONFLICTS
  "caffe, caffe-tools-cpu, caffe-tools-cuda, libcaffe-cpu-dev, libcaffe-cuda-dev, libcaffe-dev")

if(TARGET crema_mpi)
  list(APPEND CPACK_COMPONENTS_ALL mpi)
  set(CPACK_DEBIAN_MPI_DESCRIPTION "Training under mpirun.")
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "${same_version}, openmpi-bin")
endif()

if(TARGET crema_cuda)
  # Debian has no CUDA 13, so these are the packages of NVIDIA's own repository.
  list(APPEND CPACK_COMPONENTS_ALL cuda)
  set(CPACK_DEBIAN_CUDA_DESCRIPTION "The CUDA back end.")
  set(CPACK_DEBIAN_CUDA_PACKAGE_SHLIBDEPS OFF)
  set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS
    "${same_version}, libcublas-13-${CUDAToolkit_VERSION_MINOR}, libcudnn9-cuda-13")
  set(CPACK_DEBIAN_CUDA_PACKAGE_SUGGESTS libnccl2)
endif()

include(CPack)
