find_package(GTest REQUIRED)
include(GoogleTest)

# One test program a folder. Tests spend their time in compiled kernels, so they are not optimized.
function(primfuse_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;USES")
  add_executable(${name}_tests ${tests_SOURCES})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${tests_USES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_PREFIX ${name}.
                       PROPERTIES ENVIRONMENT "PRIMFUSE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endfunction()

# A script that runs the command. A build with dependencies of its own may lack the packages that these need.
find_package(Python3 3.11 COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import onnx" RESULT_VARIABLE lacks_onnx ERROR_QUIET)
function(primfuse_python_test name script)
  cmake_path(ABSOLUTE_PATH script)
  add_test(NAME ${name} COMMAND "${Python3_EXECUTABLE}" -B "${script}" ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PRIMFUSE=$<TARGET_FILE:primfuse>;PRIMFUSE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
  if(NOT lacks_onnx EQUAL 0)
    set_tests_properties(${name} PROPERTIES DISABLED TRUE)
  endif()
endfunction()

add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(decomp)
add_subdirectory(text)
add_subdirectory(onnx)
add_subdirectory(paddle)
add_subdirectory(passes)
add_subdirectory(generators)
add_subdirectory(schedules)
add_subdirectory(runtime)
add_subdirectory(aot)
add_subdirectory(cli)
