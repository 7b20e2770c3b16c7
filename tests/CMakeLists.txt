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

add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(decomp)
add_subdirectory(text)
add_subdirectory(onnx)
add_subdirectory(passes)
add_subdirectory(generators)
add_subdirectory(schedules)
add_subdirectory(runtime)
add_subdirectory(aot)
add_subdirectory(cli)
