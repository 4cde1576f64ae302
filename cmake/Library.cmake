# libhastu.so, which holds all that include/hastu declares, and the CMake package that installs it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(hastu_library SHARED $<TARGET_OBJECTS:hastu_api>)
add_library(hastu::hastu ALIAS hastu_library)
target_link_libraries(hastu_library PRIVATE hastu_attention)
if(HASTU_COMMAND)  # the engine reads runs as it does
  target_sources(hastu_library PRIVATE ${PROJECT_SOURCE_DIR}/src/serve/library.cpp)
  set_source_files_properties(src/serve/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(hastu_library PRIVATE hastu_serve)
endif()
target_include_directories(hastu_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hastu_library INTERFACE cxx_std_17)
set_target_properties(hastu_library PROPERTIES
  OUTPUT_NAME hastu EXPORT_NAME hastu LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Everything else, the CUDA runtime included, is hidden and so cannot clash with a caller's.
file(CONFIGURE OUTPUT exports.map
     CONTENT "{ global: extern \"C++\" { hastu::attention_*; hastu::Engine::*; }; local: *; };\n")
target_link_options(hastu_library PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map
                                          LINKER:--gc-sections)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hastu)
install(TARGETS hastu_library EXPORT hastu)
install(DIRECTORY include/hastu TYPE INCLUDE)
install(EXPORT hastu NAMESPACE hastu:: FILE hastuConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hastuConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hastuConfigVersion.cmake DESTINATION ${package_folder})
