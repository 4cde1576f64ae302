# Third-party libraries. Small ones are linked statically or used as headers, so that the binary
# starts on a machine that has little more than the CUDA toolkit.

include(${CMAKE_CURRENT_LIST_DIR}/StaticLibraries.cmake)

hastu_prefer_static_openmp()
find_package(OpenMP REQUIRED COMPONENTS CXX)
# The static libgomp cannot go into a shared library, which also has to share its host's threads.
add_library(hastu_openmp INTERFACE)
target_compile_options(hastu_openmp INTERFACE $<$<COMPILE_LANGUAGE:CXX>:${OpenMP_CXX_FLAGS}>)
target_link_libraries(hastu_openmp INTERFACE
  $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,OpenMP::OpenMP_CXX,${OpenMP_CXX_FLAGS}>)

find_package(Eigen3 3.4 QUIET NO_MODULE)
find_package(fmt 8 QUIET)
if(NOT Eigen3_FOUND OR NOT fmt_FOUND)
  message(FATAL_ERROR "hastu needs Eigen 3.4 and fmt 8 or newer. Debian calls them libeigen3-dev "
                      "and libfmt-dev; for a pip build, cmeel-eigen and cmeel-fmt serve too.")
endif()

# Optional, and for x86-64 only: libxsmm generates the CPU's GEMM kernels, and Eigen serves without
# it. Version 2 has another interface.
find_library(LIBXSMM_GENERATOR libxsmmgen.a)
find_path(LIBXSMM_INCLUDE_DIR libxsmm_version.h)
if(LIBXSMM_GENERATOR AND LIBXSMM_INCLUDE_DIR AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  file(STRINGS ${LIBXSMM_INCLUDE_DIR}/libxsmm_version.h libxsmm_fits REGEX "VERSION \"1\\.17")
endif()
if(libxsmm_fits)
  add_library(hastu_libxsmm INTERFACE)
  target_include_directories(hastu_libxsmm SYSTEM INTERFACE ${LIBXSMM_INCLUDE_DIR})
  target_compile_definitions(hastu_libxsmm INTERFACE HASTU_WITH_LIBXSMM)
  target_link_libraries(hastu_libxsmm INTERFACE ${LIBXSMM_GENERATOR})
  set(HASTU_LIBXSMM hastu_libxsmm)
else()
  message(STATUS "No libxsmm 1.17 (Debian's libxsmm-dev): the CPU's GEMMs will be Eigen's")
endif()

set(HASTU_FMT fmt::fmt)
if((SKBUILD OR HASTU_CUDA) AND HASTU_STATIC)
  hastu_static_fmt(HASTU_FMT)
endif()

# PyPI's nlohmann-json has the headers and no CMake package.
if(NOT HASTU_COMMAND)
  find_path(JSON_INCLUDE_DIR nlohmann/json.hpp PATHS ${HASTU_SITE_PACKAGES}
            PATH_SUFFIXES nlohmann_json/include NO_DEFAULT_PATH)
endif()
if(JSON_INCLUDE_DIR)
  add_library(hastu_json INTERFACE)
  target_include_directories(hastu_json SYSTEM INTERFACE ${JSON_INCLUDE_DIR})
  set(HASTU_JSON hastu_json)
elseif(HASTU_COMMAND OR HASTU_PYTHON)
  find_package(nlohmann_json 3.10 REQUIRED)
  set(HASTU_JSON nlohmann_json::nlohmann_json)
endif()

# xxHash checks stored tensors. It is used as a header, of which PyPI's pyarrow has a copy.
if(HASTU_JSON)
  list(TRANSFORM HASTU_SITE_PACKAGES APPEND /pyarrow/include/arrow/vendored/xxhash
       OUTPUT_VARIABLE in_pyarrow)
  find_path(XXHASH_INCLUDE_DIR xxhash.h PATHS ${in_pyarrow} REQUIRED)
  add_library(hastu_xxhash INTERFACE)
  target_include_directories(hastu_xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
  target_compile_definitions(hastu_xxhash INTERFACE XXH_INLINE_ALL=)
  set(HASTU_XXHASH hastu_xxhash)
endif()

if(HASTU_COMMAND)
  find_package(CLI11 2.1 REQUIRED)
  find_package(LibArchive 3.4 REQUIRED)
  find_package(ZLIB REQUIRED)
  hastu_archive_libraries(HASTU_LOG_LIBRARIES)
  hastu_http_libraries(HASTU_HTTP)

  # For logs in JSON, and for workbooks. RapidJSON is only headers.
  if(HASTU_STATIC)
    find_library(EXPAT_LIBRARY libexpat.a)
  endif()
  find_library(EXPAT_LIBRARY expat REQUIRED)
  find_path(EXPAT_INCLUDE_DIR expat.h REQUIRED)
  find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
  add_library(hastu_parsers INTERFACE)
  target_include_directories(hastu_parsers SYSTEM INTERFACE ${EXPAT_INCLUDE_DIR}
                                                            ${RAPIDJSON_INCLUDE_DIR})
  target_link_libraries(hastu_parsers INTERFACE ${EXPAT_LIBRARY})
  list(APPEND HASTU_LOG_LIBRARIES hastu_parsers)

  # For `hastu data fetch`. libcurl is optional, and loaded at run time.
  if(HASTU_STATIC)
    find_library(NETTLE_LIBRARY libnettle.a)
  endif()
  find_library(NETTLE_LIBRARY nettle REQUIRED)
  find_path(NETTLE_INCLUDE_DIR nettle/nettle-meta.h REQUIRED)
  add_library(hastu_fetch_libraries INTERFACE)
  target_include_directories(hastu_fetch_libraries SYSTEM INTERFACE ${NETTLE_INCLUDE_DIR})
  target_link_libraries(hastu_fetch_libraries INTERFACE ${NETTLE_LIBRARY})
  find_path(CURL_INCLUDE_DIR curl/curl.h)
  if(CURL_INCLUDE_DIR)
    target_include_directories(hastu_fetch_libraries SYSTEM INTERFACE ${CURL_INCLUDE_DIR})
    target_compile_definitions(hastu_fetch_libraries INTERFACE HASTU_WITH_CURL)
  endif()

  # For a server's state. Nettle hashes the IDs of erased users.
  find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
  find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h REQUIRED)
  find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
  find_library(HIREDIS_LIBRARY NAMES libhiredis.a hiredis REQUIRED)
  add_library(hastu_state_libraries INTERFACE)
  target_include_directories(hastu_state_libraries SYSTEM INTERFACE ${SQLITE_INCLUDE_DIR}
                             ${HIREDIS_INCLUDE_DIR} ${NETTLE_INCLUDE_DIR})
  target_link_libraries(hastu_state_libraries INTERFACE ${SQLITE_LIBRARY} ${HIREDIS_LIBRARY}
                                                        ${NETTLE_LIBRARY} ${CMAKE_DL_LIBS})
endif()

if(HASTU_CUDA)
  find_package(CUDAToolkit 12.6 REQUIRED)
  set(HASTU_CUDA_RUNTIME CUDA::cudart_static)
  add_library(hastu_cublas INTERFACE)  # loaded at run time: see src/ops/gemm/cublas_library.h
  target_compile_definitions(hastu_cublas INTERFACE
                             HASTU_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(hastu_cublas INTERFACE ${CMAKE_DL_LIBS})
  set(HASTU_CUBLAS hastu_cublas)

  find_path(CUTLASS_INCLUDE_DIR cute/tensor.hpp PATH_SUFFIXES cutlass_library/source/include
            HINTS ${HASTU_SITE_PACKAGES} ${PROJECT_SOURCE_DIR}/build/deps)
  if(NOT CUTLASS_INCLUDE_DIR)
    message(FATAL_ERROR "The CUDA build needs the headers of CUTLASS 4.2. Set CUTLASS_INCLUDE_DIR, "
                        "or for a pip build install nvidia-cutlass.")
  endif()
  add_library(hastu_cutlass INTERFACE)
  target_include_directories(hastu_cutlass SYSTEM INTERFACE ${CUTLASS_INCLUDE_DIR})
  set(HASTU_CUTLASS hastu_cutlass)

  # Optional, and loaded at run time: it breaks a benchmark's step down by kernel.
  add_library(hastu_cupti INTERFACE)
  set(HASTU_CUPTI hastu_cupti)
  if(EXISTS ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
    target_include_directories(hastu_cupti SYSTEM INTERFACE
                               ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  endif()

  # Optional, and loaded at run time, by a job on several GPUs.
  find_path(NCCL_INCLUDE_DIR nccl.h
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/build/deps/nvidia/nccl/include)
  if(NCCL_INCLUDE_DIR)
    add_library(hastu_nccl INTERFACE)
    target_include_directories(hastu_nccl SYSTEM INTERFACE ${NCCL_INCLUDE_DIR})
    target_compile_definitions(hastu_nccl INTERFACE
                               HASTU_NCCL_LIBRARY_DIR="${NCCL_INCLUDE_DIR}/../lib")
    set(HASTU_NCCL hastu_nccl)
  endif()

  # Optional, and loaded at run time: only the lab's ladder is timed beside it.
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h
            HINTS ${PROJECT_SOURCE_DIR}/build/deps/include)
  add_library(hastu_cudnn INTERFACE)
  set(HASTU_CUDNN hastu_cudnn)
  if(CUDNN_INCLUDE_DIR AND CUDNN_FRONTEND_INCLUDE_DIR)
    target_include_directories(hastu_cudnn SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR}
                                                            ${CUDNN_FRONTEND_INCLUDE_DIR})
    target_compile_definitions(hastu_cudnn INTERFACE HASTU_WITH_CUDNN CUDNN_FRONTEND_SKIP_JSON_LIB
                                                     NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING)
  endif()
endif()
