cmake_minimum_required(VERSION 3.22)
project(hastu VERSION 0.2.0 LANGUAGES CXX)

option(HASTU_CUDA "Build the CUDA device as well as the CPU" OFF)
option(HASTU_COMMAND "Build the command; the C++ library alone needs only Eigen and fmt" ON)
option(HASTU_PYTHON "Build the PyTorch package, in python/ under the build folder" OFF)
option(HASTU_TESTS "Build the tests, which need the command" ${HASTU_COMMAND})
option(HASTU_WERROR "Treat compiler warnings as errors" OFF)
option(HASTU_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(HASTU_UNITY "Compile the .cpp files of each folder as one, in about half the time" ON)
option(HASTU_STATIC "Link libgomp and libarchive statically where that is possible" ON)
set(HASTU_ARCHS auto CACHE STRING
    "GPU architectures: see docs/install.md. 80 alone is the A100-only product")

include(cmake/Pip.cmake)

# The sanitizers keep the log readers in libhastu.so, and Debian's libbz2.a cannot go there.
if(HASTU_SANITIZE)
  set(HASTU_STATIC OFF)
endif()

# A CUDA binary is often built on one machine and run on another.
set(cpu_arch native)
if(HASTU_CUDA AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(cpu_arch portable)
endif()
set(HASTU_CPU_ARCH ${cpu_arch} CACHE STRING
    "The -march value, or on x86-64 portable, which chooses vector instructions at run time")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Compilers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

# No step, query or benchmark spends its time in these, so they are optimised less.
set(HASTU_COLD_MODULES config markup report lab)
if(HASTU_SANITIZE)  # which doubles the time to optimise, and runs on small inputs
  list(APPEND HASTU_COLD_MODULES api parallel state model store infer train serve bench)
endif()

# A module uses only those above it.
hastu_module(core PUBLIC ${HASTU_FMT} hastu_openmp ${HASTU_JSON} ${HASTU_XXHASH}
                  PRIVATE Eigen3::Eigen ${HASTU_LIBXSMM} ${HASTU_CUDA_RUNTIME} ${CMAKE_DL_LIBS})
# These are slow to compile and alike for every device, so ccache shares them when they stand apart.
set_source_files_properties(src/core/json.cpp src/core/eigen_matmul.cpp src/core/micro_kernel.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(src/core/architectures.cpp
                            PROPERTIES COMPILE_DEFINITIONS "HASTU_CAPABILITIES=${HASTU_CAPABILITIES}")
set_source_files_properties(src/core/version.cpp
                            PROPERTIES COMPILE_DEFINITIONS HASTU_VERSION="${PROJECT_VERSION}")
if(HASTU_CPU_ARCH STREQUAL "portable")  # see src/core/matmul.cpp
  foreach(level v3 v4)
    add_library(hastu_eigen_${level} OBJECT src/core/eigen_matmul.cpp)
    target_link_libraries(hastu_eigen_${level} PRIVATE hastu_options Eigen3::Eigen)
    target_compile_definitions(hastu_eigen_${level}
                               PRIVATE Eigen=Eigen_${level} eigen_matmul=eigen_matmul_${level})
    set_target_properties(hastu_eigen_${level} PROPERTIES HASTU_MARCH x86-64-${level})
    target_sources(hastu_core PRIVATE $<TARGET_OBJECTS:hastu_eigen_${level}>)
  endforeach()
endif()
hastu_module(gpu PUBLIC hastu_core)
hastu_module(attention PUBLIC hastu_gpu PRIVATE ${HASTU_CUTLASS})
hastu_module(ops PUBLIC hastu_gpu PRIVATE ${HASTU_CUBLAS} ${HASTU_CUTLASS})
hastu_module(embedding PUBLIC hastu_ops)
# Without fused multiply-adds, a table's rows are the same on both devices, bit for bit.
target_compile_options(hastu_embedding PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
                                               $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
hastu_module(api PUBLIC hastu_attention)
hastu_module(layer PUBLIC hastu_attention hastu_ops)

if(NOT SKBUILD)
  include(cmake/Library.cmake)
endif()
if(HASTU_PYTHON)
  include(cmake/Python.cmake)
endif()
if(NOT HASTU_COMMAND)
  return()
endif()

hastu_module(data PUBLIC hastu_core
                  PRIVATE ${HASTU_LOG_LIBRARIES} hastu_fetch_libraries ${CMAKE_DL_LIBS})
hastu_module(state PUBLIC hastu_data PRIVATE hastu_state_libraries)
hastu_module(parallel PUBLIC hastu_embedding PRIVATE ${HASTU_NCCL} ${CMAKE_DL_LIBS})
hastu_module(model PUBLIC hastu_layer hastu_parallel hastu_data)
hastu_module(signals PUBLIC hastu_model)
hastu_module(markup PUBLIC hastu_core)
hastu_module(config PUBLIC hastu_model PRIVATE hastu_parsers)
hastu_module(store PUBLIC hastu_config hastu_signals hastu_state)
hastu_module(infer PUBLIC hastu_store)
hastu_module(train PUBLIC hastu_infer)
hastu_module(report PUBLIC hastu_train hastu_markup)
hastu_module(serve PUBLIC hastu_infer PRIVATE hastu_api ${HASTU_HTTP})
hastu_module(bench PUBLIC hastu_train PRIVATE ${HASTU_CUBLAS} ${HASTU_CUPTI})
hastu_module(lab PUBLIC hastu_data hastu_attention hastu_ops hastu_markup
                 PRIVATE ${HASTU_CUTLASS} ${HASTU_CUBLAS} ${HASTU_CUDNN})
# cuDNN's headers are slow to optimise, and only describe the work.
set_source_files_properties(src/lab/ladder/cudnn_cuda.cpp PROPERTIES COMPILE_OPTIONS -O0)
hastu_command(PRIVATE hastu_report hastu_serve hastu_bench hastu_lab CLI11::CLI11)
include(cmake/Parquet.cmake)
include(cmake/Mpi.cmake)

# These data files are built in, as string literals.
hastu_embed(hastu_bench bench/shapes.json standard_shapes.inc)
hastu_embed(hastu_bench bench/variants.json variant_shapes.inc)
hastu_embed(hastu_bench bench/train.gin train_workload.inc)
hastu_embed(hastu_serve docs/openapi.json openapi.inc)
hastu_embed(hastu_lab src/lab/compare/published.json published.inc)

if(HASTU_PYTHON)
  hastu_package_command()
endif()

if(HASTU_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
