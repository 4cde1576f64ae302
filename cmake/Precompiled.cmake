# Parsing the standard library takes half of a typical file's compile time, so it is done once.
# ccache saves more, and cannot share what was built from precompiled headers.

if(CCACHE)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# hastu_precompile(target <more headers>). Targets may REUSE_FROM it only if they have the same
# optimisation flags, which GCC stores in it and does not check.
function(hastu_precompile target)
  foreach(header algorithm array chrono cmath filesystem fstream functional iostream map memory
                 numeric optional span string vector fmt/format.h ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()
