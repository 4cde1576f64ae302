# One test program a folder; the folders mirror src/.

find_package(GTest REQUIRED)
include(GoogleTest)

hastu_sources(support_sources ${CMAKE_CURRENT_SOURCE_DIR}/support)
add_library(hastu_test_support STATIC ${support_sources})
target_include_directories(hastu_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hastu_test_support PUBLIC hastu_core GTest::gmock GTest::gtest_main)
target_compile_options(hastu_test_support PUBLIC ${HASTU_COLD})
hastu_join_sources(hastu_test_support)

# What the tests of several folders share: a library of the files that match `pattern`.
function(hastu_shared_rig name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC hastu_test_support ${ARGN})
  hastu_join_sources(${name})
  set(shared_sources ${shared_sources} ${sources} PARENT_SCOPE)
endfunction()
hastu_shared_rig(hastu_model_rigs model/*rig.cpp hastu_train)
hastu_shared_rig(hastu_serve_rigs serve/*rig.cpp hastu_model_rigs hastu_serve)
hastu_shared_rig(hastu_training_rigs train/*fixture.cpp hastu_model_rigs hastu_report)

set(model_rigs hastu_model_rigs)
set(parallel_rigs hastu_model_rigs)
set(infer_rigs hastu_serve_rigs)
set(serve_rigs hastu_serve_rigs)
foreach(module config store train report)
  set(${module}_rigs hastu_training_rigs)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*)
foreach(module ${modules})
  hastu_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/${module})
  list(REMOVE_ITEM sources ${shared_sources})
  if(NOT sources)
    continue()
  endif()
  add_executable(${module}_test ${sources})
  target_link_libraries(${module}_test PRIVATE hastu_test_support ${${module}_rigs})
  hastu_join_sources(${module}_test)
  if(module STREQUAL "cli")
    add_dependencies(cli_test hastu)
  else()
    target_link_libraries(${module}_test PRIVATE hastu_${module})
  endif()
  gtest_discover_tests(${module}_test DISCOVERY_MODE PRE_TEST TEST_FILTER -OnRanks*)
endforeach()

# Attention's tests spend their time making inputs and judging results.
set_source_files_properties(attention/batch.cpp attention/oracle.cpp attention/reference.cpp
                            PROPERTIES COMPILE_OPTIONS -O2)

target_link_libraries(cli_test PRIVATE hastu::hastu)

# The tests of many threads again, under ThreadSanitizer. Only the code that threads share is
# compiled for it, and OpenMP, which it does not understand, gets one thread.
if(NOT HASTU_SANITIZE AND NOT HASTU_CUDA)
  hastu_sources(infer_sources ${PROJECT_SOURCE_DIR}/src/infer)
  hastu_sources(serve_sources ${PROJECT_SOURCE_DIR}/src/serve)
  add_executable(serve_tsan_test serve/threads_test.cpp serve/rig.cpp ${infer_sources}
                                 ${serve_sources})
  hastu_join_sources(serve_tsan_test)
  target_include_directories(serve_tsan_test PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(serve_tsan_test PRIVATE -fsanitize=thread -g1)
  target_link_options(serve_tsan_test PRIVATE -fsanitize=thread)
  target_link_libraries(serve_tsan_test PRIVATE hastu_model_rigs hastu_serve ${HASTU_HTTP})
  # GCC 12's runtime cannot start where the kernel scatters addresses widely.
  add_test(NAME ThreadSanitizer COMMAND sh -c [[exec $(setarch -R echo setarch -R) "$0"]]
                                        $<TARGET_FILE:serve_tsan_test>)
  set_tests_properties(ThreadSanitizer PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
endif()

# The tests of the readers pack their own archives, and fetch them if there is a libcurl.
target_link_libraries(data_test PRIVATE LibArchive::LibArchive hastu_fetch_libraries)

# These read the shipped configs and results, and run the command.
target_compile_definitions(lab_test PRIVATE HASTU_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_definitions(hastu_model_rigs PUBLIC HASTU_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_definitions(cli_test PRIVATE HASTU_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                            HASTU_BINARY="$<TARGET_FILE:hastu>")

# The tests that need several ranks run in one launch. Without MPI they are skipped.
if(TARGET hastu_mpi)
  # Open MPI needs leave to run as root and on few cores, and no MPI frees all of its memory.
  set(launcher env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
               OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
               OMP_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks=0 HASTU_MPI_PLUGIN=$<TARGET_FILE:hastu_mpi>
               ${MPIEXEC_EXECUTABLE} -n)
  add_dependencies(parallel_test hastu_mpi)
  add_test(NAME OnRanks COMMAND ${launcher} 4 $<TARGET_FILE:parallel_test> --gtest_filter=OnRanks*)
  set_tests_properties(OnRanks PROPERTIES FAIL_REGULAR_EXPRESSION "needs mpirun;Running 0 tests")
  list(JOIN launcher " " launcher)
  set_source_files_properties(cli/mpirun_test.cpp PROPERTIES COMPILE_DEFINITIONS
                              "HASTU_LAUNCHER=\"${launcher}\"")
else()
  add_test(NAME OnRanks COMMAND false)
  set_tests_properties(OnRanks PROPERTIES SKIP_RETURN_CODE 1)
endif()

add_executable(attention_example ${PROJECT_SOURCE_DIR}/examples/attention/main.cpp)
target_link_libraries(attention_example PRIVATE hastu::hastu hastu_options)
add_test(NAME Example.Attention COMMAND attention_example)
set_tests_properties(Example.Attention PROPERTIES
                     PASS_REGULAR_EXPRESSION "row 2: out 2.1932, dv 0.7311")

if(HASTU_PYTHON)
  add_test(NAME Python COMMAND ${Python_EXECUTABLE} -m pytest -q
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

# Arrow's libraries are not built for the sanitizers. Without the plug-in, the test is skipped.
if(TARGET hastu_parquet AND NOT HASTU_SANITIZE)
  add_test(NAME Parquet COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/parquet/test_parquet.py)
  set_tests_properties(Parquet PROPERTIES ENVIRONMENT
                       "HASTU=$<TARGET_FILE:hastu>;PYTHONPATH=${HASTU_PYARROW_DIR}/..")
else()
  add_test(NAME Parquet COMMAND false)
  set_tests_properties(Parquet PROPERTIES SKIP_RETURN_CODE 1)
endif()
