# Prefers static archives for the libraries that a GPU machine may lack: libgomp, libevent, libarchive
# and its compressors. Where an archive is not installed, the shared library serves.

include(CheckCXXSourceCompiles)

# Call it before find_package(OpenMP).
function(hastu_prefer_static_openmp)
  if(HASTU_STATIC AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    find_library(OpenMP_gomp_LIBRARY libgomp.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
  endif()
endfunction()

# Sets `result` to what the log readers link. Call it after find_package(LibArchive) and (ZLIB).
function(hastu_archive_libraries result)
  set(${result} LibArchive::LibArchive ZLIB::ZLIB PARENT_SCOPE)
  if(NOT HASTU_STATIC)
    return()
  endif()

  set(archives "")
  foreach(name archive lzma bz2 zstd nettle z)
    find_library(HASTU_STATIC_${name} lib${name}.a)
    if(HASTU_STATIC_${name})
      list(APPEND archives ${HASTU_STATIC_${name}})
    endif()
  endforeach()

  # What libarchive needs depends on how it was built, so try. A failure is tried again next time.
  set(CMAKE_REQUIRED_INCLUDES ${LibArchive_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_LIBRARIES ${archives})
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("
    #include <archive.h>
    int main() {
      archive* reader = archive_read_new();
      return archive_read_support_format_zip_seekable(reader) +
             archive_read_support_format_tar(reader) + archive_read_support_filter_xz(reader);
    }" HASTU_STATIC_ARCHIVE_LINKS)
  if(HASTU_STATIC_ARCHIVE_LINKS)
    add_library(hastu_static_archive INTERFACE)
    target_include_directories(hastu_static_archive SYSTEM INTERFACE ${LibArchive_INCLUDE_DIRS})
    target_link_libraries(hastu_static_archive INTERFACE ${archives})
    set(${result} hastu_static_archive PARENT_SCOPE)
  else()
    unset(HASTU_STATIC_ARCHIVE_LINKS CACHE)
    message(STATUS "Linking the shared libarchive: a static one or its compressors are missing")
  endif()
endfunction()

# Sets `result` to libevent, with its HTTP server.
function(hastu_http_libraries result)
  find_path(LIBEVENT_INCLUDE_DIR event2/http.h REQUIRED)
  add_library(hastu_libevent INTERFACE)
  target_include_directories(hastu_libevent SYSTEM INTERFACE ${LIBEVENT_INCLUDE_DIR})
  foreach(name event_extra event_core)
    find_library(LIBEVENT_${name} NAMES lib${name}.a ${name} REQUIRED)
    target_link_libraries(hastu_libevent INTERFACE ${LIBEVENT_${name}})
  endforeach()
  set(${result} hastu_libevent PARENT_SCOPE)
endfunction()

# Distributions ship fmt only as a shared library, and as headers it adds seconds to every file that
# uses it. So its headers are compiled once, with the functions that the shared library would have.
# Which those are depends on the release; others than the one tried stay headers.
function(hastu_static_fmt result)
  if(NOT fmt_VERSION_MAJOR EQUAL 9 OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(${result} fmt::fmt-header-only PARENT_SCOPE)
    return()
  endif()
  file(CONFIGURE OUTPUT generated/fmt.cpp CONTENT "#include <fmt/format.h>\n")
  add_library(hastu_fmt STATIC ${PROJECT_BINARY_DIR}/generated/fmt.cpp)
  target_link_libraries(hastu_fmt PRIVATE fmt::fmt-header-only)
  target_compile_options(hastu_fmt PRIVATE -fkeep-inline-functions -fno-inline)
  target_include_directories(hastu_fmt SYSTEM INTERFACE
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  # As the shared library's target has it, so that ccache shares objects with builds that use that.
  target_compile_definitions(hastu_fmt INTERFACE FMT_SHARED)
  set(${result} hastu_fmt PARENT_SCOPE)
endfunction()
