# Compiler settings, gathered in the hastu_options target that every module links.

# With paths relative to the source folder, one cache serves every build and every clone. ccache
# does not know what -march=native stands for, so each kind of processor has its own entries.
find_program(CCACHE ccache)
if(CCACHE)
  cmake_host_system_information(RESULT processor QUERY PROCESSOR_DESCRIPTION)
  string(MAKE_C_IDENTIFIER "${processor}" processor)
  set(settings CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NAMESPACE=${processor})
  set(CMAKE_CXX_COMPILER_LAUNCHER env ${settings} ${CCACHE})
  # nvcc's preprocessor shows only the device's half of a file, so ccache hashes the headers instead.
  set(CMAKE_CUDA_COMPILER_LAUNCHER env ${settings} CCACHE_DEPEND=1 ${CCACHE})
endif()

add_library(hastu_options INTERFACE)
target_include_directories(hastu_options INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

set(march ${HASTU_CPU_ARCH})
if(march STREQUAL "portable")  # see src/core/vectorized.h
  set(own_march $<TARGET_PROPERTY:HASTU_MARCH>)
  set(march $<IF:$<BOOL:${own_march}>,${own_march},x86-64-v2>)
  target_compile_definitions(hastu_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:HASTU_PORTABLE>)
endif()

set(cxx_flags -Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fno-trapping-math
              -fno-semantic-interposition -march=${march}
              $<$<BOOL:${HASTU_WERROR}>:-Werror>)
target_compile_options(hastu_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")

# GCC takes a joined file's private types for a header's, and version 12 reports overflows inside
# std::string that are not there.
if(HASTU_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(false_alarms -Wno-subobject-linkage -Wno-array-bounds -Wno-restrict -Wno-stringop-overflow
                   -Wno-stringop-overread)
  target_compile_options(hastu_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${false_alarms}>")
endif()

# A joined file is linked whole. Our shared libraries must drop the functions that they do not call,
# since those that unpack logs need static libraries that only a program can hold.
if(HASTU_UNITY)
  target_compile_options(hastu_options INTERFACE
                         "$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>")
endif()

set(cold_level -O1)
if(HASTU_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
  set(cold_level -Og)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(hastu_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-g1>")
  target_link_options(hastu_options INTERFACE ${sanitizers})
endif()

# The option for code that takes longer to optimise than to run.
set(HASTU_COLD $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:${cold_level}>)

set(HASTU_SM90 OFF)
set(a100_only OFF)
if(HASTU_CUDA)
  string(REPLACE "," ";" archs "${HASTU_ARCHS}")
  if(archs STREQUAL "auto")
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE listed ERROR_QUIET)
    string(REPLACE "\n" ";" own "${listed}")
    list(FILTER own INCLUDE REGEX "^([89]|1[0-9])\\.[0-9]$")
    list(TRANSFORM own REPLACE "\\." "")
    if(NOT own)  # it is for another machine
      set(own 86 89)
    endif()
    set(archs 80 90 ${own})
  endif()
  list(TRANSFORM archs REPLACE "^90$" "90a")
  list(REMOVE_DUPLICATES archs)
  string(REGEX MATCHALL "[0-9]+" HASTU_CAPABILITIES "${archs}")
  list(JOIN HASTU_CAPABILITIES "," HASTU_CAPABILITIES)
  if("90a" IN_LIST archs)
    set(HASTU_SM90 ON)
  elseif(archs STREQUAL "80")
    set(a100_only ON)
  endif()
  # No PTX: from 9.0 on kernels start early, and one compiled for less would not wait for its inputs.
  list(TRANSFORM archs APPEND "-real" OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_STANDARD 20)
  enable_language(CUDA)
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)  # CMake learned nvcc's flag in 3.25.2
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()

  # A spill or a local array in a kernel is a warning, and so an error in CI.
  set(cuda_flags --expt-relaxed-constexpr -Xptxas=-warn-spills,-warn-lmem-usage
                 -Xcompiler=-Wall,-Wno-unknown-pragmas
                 $<$<BOOL:${HASTU_WERROR}>:--Werror=all-warnings>)
  target_compile_options(hastu_options INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
endif()

target_compile_definitions(hastu_options INTERFACE
  HASTU_WITH_CUDA=$<BOOL:${HASTU_CUDA}>
  HASTU_WITH_SM90=$<BOOL:${HASTU_SM90}>
  HASTU_A100_ONLY=$<BOOL:${a100_only}>)
