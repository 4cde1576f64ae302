# What `pip install .` adds to a build: it chooses the devices, and finds the libraries, among the
# system's or those that pyproject.toml has installed as Python packages.

if(NOT SKBUILD)
  return()
endif()

if(NOT SKBUILD_PROJECT_VERSION VERSION_EQUAL PROJECT_VERSION)
  message(FATAL_ERROR "pyproject.toml and CMakeLists.txt give different versions.")
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*filter(None, sys.path), sep=';')"
                OUTPUT_VARIABLE HASTU_SITE_PACKAGES OUTPUT_STRIP_TRAILING_WHITESPACE)

# PyPI lacks some of the command's libraries, and pip must not change the system. So those of
# Debian's packages that are missing are unpacked in the build folder.
if(HASTU_COMMAND)
  set(unpacked ${PROJECT_BINARY_DIR}/packages)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} UNPACK_INTO=${unpacked}
                          bash ${PROJECT_SOURCE_DIR}/scripts/install_dependencies.sh
                  RESULT_VARIABLE failed ERROR_VARIABLE reason ECHO_ERROR_VARIABLE)
  if(failed)
    message(FATAL_ERROR "The hastu command lacks C++ libraries. To install only the PyTorch "
                        "operations, with no command, hastu.train or hastu.load, set "
                        "HASTU_COMMAND=OFF.\n${reason}")
  endif()
  list(PREPEND CMAKE_PREFIX_PATH ${unpacked}/usr)
  find_path(HASTU_PYARROW_DIR include/arrow/api.h PATHS ${HASTU_SITE_PACKAGES}
            PATH_SUFFIXES pyarrow NO_DEFAULT_PATH)
else()
  list(TRANSFORM HASTU_SITE_PACKAGES APPEND /cmeel.prefix OUTPUT_VARIABLE prefixes)
  list(PREPEND CMAKE_PREFIX_PATH ${prefixes})
endif()

find_program(nvcc NAMES $ENV{CUDACXX} nvcc PATHS $ENV{CUDA_HOME}/bin /usr/local/cuda/bin)
if(HASTU_CUDA STREQUAL "AUTO")
  string(COMPARE NOTEQUAL "${nvcc}" "nvcc-NOTFOUND" HASTU_CUDA)
  execute_process(COMMAND nvidia-smi --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
  if(NOT HASTU_CUDA AND gpus MATCHES "GPU [0-9]")
    message(FATAL_ERROR "This machine has a GPU, but nvcc is neither on PATH nor under CUDA_HOME. "
                        "Install the CUDA toolkit, or for the CPU alone set HASTU_CUDA=OFF.")
  endif()
elseif(HASTU_CUDA AND NOT nvcc)
  message(FATAL_ERROR "HASTU_CUDA is set, but nvcc is neither on PATH nor under CUDA_HOME.")
endif()
if(HASTU_CUDA)
  set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
endif()

# pip starts a compiler on every core, and one may take 3 GiB.
cmake_host_system_information(RESULT mebibytes QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR jobs "${mebibytes} / 3072")
if(jobs EQUAL 0)
  set(jobs 1)
endif()
set_property(GLOBAL APPEND PROPERTY JOB_POOLS compilers=${jobs})
set(CMAKE_JOB_POOL_COMPILE compilers)
