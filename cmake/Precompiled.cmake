# Parsing the standard library takes half of a typical file's compile time, so it is done once.
# ccache saves more, and cannot share what was built from precompiled headers.

if(CCACHE)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# With them, GCC 12 reports overflows inside std::string that are not there.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(false_alarms -Wno-array-bounds -Wno-restrict -Wno-stringop-overflow -Wno-stringop-overread)
  target_compile_options(hastu_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${false_alarms}>")
endif()

# hastu_precompile(target <more headers>). Targets may REUSE_FROM it only if they have the same
# optimisation flags, which GCC stores in it and does not check.
function(hastu_precompile target)
  foreach(header algorithm array chrono cmath filesystem fstream functional iostream map memory
                 numeric optional span string vector fmt/format.h ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()
