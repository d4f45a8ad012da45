option(CREMA_MPI "Build the MPI module if MPI is found" ON)
if(NOT CREMA_MPI)
  return()
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "No MPI was found, so crema will not train under mpirun")
  return()
endif()

add_library(crema_mpi MODULE module.cc)
set_target_properties(crema_mpi PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(crema_mpi PRIVATE CREMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(crema_mpi PRIVATE crema_options MPI::MPI_CXX)
