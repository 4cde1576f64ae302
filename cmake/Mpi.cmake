# The MPI plug-in, which the command loads under mpirun or srun. It is built if an MPI is installed;
# MPI_CXX_COMPILER chooses among several.

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "hastu uses MPI's C interface")
find_package(MPI 3 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  return()
endif()

add_library(hastu_mpi MODULE src/mpi/plugin.cpp)
set_target_properties(hastu_mpi PROPERTIES PREFIX "")
target_link_libraries(hastu_mpi PRIVATE hastu_options MPI::MPI_CXX)
add_dependencies(hastu hastu_mpi)
