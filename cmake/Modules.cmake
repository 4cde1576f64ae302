# Every folder of src/ is one library, made of all the sources in it.

# The sources under `folder` that this build can compile. Files under an sm90 folder hold
# instructions that only sm_90a has, and are built apart.
function(hastu_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  list(FILTER sources EXCLUDE REGEX "/sm90/[^/]*\\.cu$")
  if(NOT HASTU_CUDA)
    list(FILTER sources EXCLUDE REGEX "(\\.cu|_cuda\\.cpp)$")
  endif()
  if(NOT HASTU_JSON)  # the C++ library reads and writes no files
    list(FILTER sources EXCLUDE REGEX "/(json|safetensors|saved_case|dumps)\\.cpp$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Most of a small file's compile time goes on the standard library's headers and templates, so the
# .cpp files of each folder are compiled as one. Those that call CUDA stay apart, as does any file
# with options of its own or with SKIP_UNITY_BUILD_INCLUSION.
function(hastu_join_sources target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${HASTU_UNITY} UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "(\\.cu|_cuda\\.cpp)$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# hastu_module(name <arguments of target_link_libraries>)
function(hastu_module name)
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  hastu_sources(sources ${folder})
  if(NOT sources)
    add_library(hastu_${name} INTERFACE)
    target_link_libraries(hastu_${name} INTERFACE hastu_core)
    return()
  endif()
  add_library(hastu_${name} STATIC ${sources})
  target_link_libraries(hastu_${name} PUBLIC hastu_options ${ARGN} PRIVATE ${HASTU_CUDA_RUNTIME})
  hastu_join_sources(hastu_${name})
  if(name IN_LIST HASTU_COLD_MODULES)
    target_compile_options(hastu_${name} PRIVATE ${HASTU_COLD})
  endif()

  file(GLOB_RECURSE hopper_sources CONFIGURE_DEPENDS ${folder}/*.cu)
  list(FILTER hopper_sources INCLUDE REGEX "/sm90/[^/]*\\.cu$")
  if(HASTU_SM90 AND hopper_sources)
    add_library(hastu_${name}_sm90 OBJECT ${hopper_sources})
    set_target_properties(hastu_${name}_sm90 PROPERTIES CUDA_ARCHITECTURES 90a-real)
    target_link_libraries(hastu_${name}_sm90 PUBLIC hastu_options ${ARGN})
    target_sources(hastu_${name} PRIVATE $<TARGET_OBJECTS:hastu_${name}_sm90>)
  endif()
endfunction()

# The hastu executable. Its own code is not hot, and CLI11 is slow to optimise.
function(hastu_command)
  hastu_sources(sources ${PROJECT_SOURCE_DIR}/src/cli)
  add_executable(hastu ${sources})
  target_link_libraries(hastu ${ARGN} ${HASTU_CUDA_RUNTIME})
  target_compile_options(hastu PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  hastu_join_sources(hastu)
endfunction()

# Builds a text file in: `target` can include `name`, which is the text as a string literal.
function(hastu_embed target file name)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT generated/${name} CONTENT "R\"text(@text@)text\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
