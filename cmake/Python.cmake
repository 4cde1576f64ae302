# The hastu_python target: the extension and the sources of python/hastu, which together make an
# importable package in python/ under the build folder. Python_EXECUTABLE must have nanobind.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/hastu)

hastu_sources(sources ${PROJECT_SOURCE_DIR}/src/python)
list(FILTER sources EXCLUDE REGEX "/(engine|tables)\\.cpp$")
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE hastu_api hastu_layer hastu_embedding)
if(HASTU_COMMAND)  # the engine reads runs as it does
  target_sources(_native PRIVATE ${PROJECT_SOURCE_DIR}/src/python/engine.cpp
                                 ${PROJECT_SOURCE_DIR}/src/python/tables.cpp)
  target_compile_definitions(_native PRIVATE HASTU_WITH_ENGINE)
  target_link_libraries(_native PRIVATE hastu_serve)
endif()
hastu_join_sources(_native)
# The CUDA runtime inside it must stay apart from PyTorch's.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed
                                    LINKER:--gc-sections)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                         INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION hastu)
endif()

set(source_folder ${PROJECT_SOURCE_DIR}/python/hastu)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source_folder}
     ${source_folder}/*.py ${source_folder}/*.pyi ${source_folder}/py.typed)
foreach(file ${files})
  add_custom_command(OUTPUT ${package}/${file} DEPENDS ${source_folder}/${file}
                     COMMAND ${CMAKE_COMMAND} -E copy ${source_folder}/${file} ${package}/${file})
endforeach()
list(TRANSFORM files PREPEND ${package}/)
add_custom_target(hastu_python ALL DEPENDS _native ${files})

# Puts the command in the package's bin/: in a wheel with its plug-ins, and otherwise as a link.
function(hastu_package_command)
  if(NOT SKBUILD)
    file(MAKE_DIRECTORY ${package}/bin)
    file(CREATE_LINK ../../../hastu ${package}/bin/hastu SYMBOLIC)
    return()
  endif()
  foreach(target hastu hastu_parquet hastu_mpi)
    if(TARGET ${target})
      set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
      install(TARGETS ${target} DESTINATION hastu/bin)
    endif()
  endforeach()
  # Arrow's libraries have no stable interface, so the plug-in brings its own. Only the command
  # loads them, which is another process than the one that has the user's pyarrow.
  if(TARGET hastu_parquet)
    set_target_properties(hastu_parquet PROPERTIES INSTALL_RPATH $ORIGIN
                                                   INSTALL_RPATH_USE_LINK_PATH OFF)
    file(GLOB_RECURSE notices ${HASTU_PYARROW_DIR}-*.dist-info/*.txt)
    list(FILTER notices INCLUDE REGEX "/(LICENSE|NOTICE)\\.txt$")
    install(FILES ${arrow_libraries} DESTINATION hastu/bin)
    install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/arrow)
  endif()
endfunction()
