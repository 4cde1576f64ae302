# The Parquet plug-in, which the command loads when it meets a Parquet file. It is built if
# `make parquet` has put PyPI's pyarrow, which ships Arrow's C++ libraries, into build/deps.

set(HASTU_PYARROW_DIR ${PROJECT_SOURCE_DIR}/build/deps/pyarrow CACHE PATH "The pyarrow package")
file(GLOB arrow_libraries ${HASTU_PYARROW_DIR}/libarrow.so.* ${HASTU_PYARROW_DIR}/libparquet.so.*)
if(NOT arrow_libraries)
  return()
endif()

add_library(hastu_parquet MODULE src/parquet/plugin.cpp src/parquet/writer.cpp)
set_target_properties(hastu_parquet PROPERTIES PREFIX "")
target_include_directories(hastu_parquet SYSTEM PRIVATE ${HASTU_PYARROW_DIR}/include)
target_link_libraries(hastu_parquet PRIVATE hastu_options ${arrow_libraries})
add_dependencies(hastu hastu_parquet)
