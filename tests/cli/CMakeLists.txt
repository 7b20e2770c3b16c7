primfuse_tests(cli
  SOURCES cli_test.cpp comparison_test.cpp package_test.cpp
  USES primfuse_cli primfuse_test_support)
add_dependencies(cli_tests primfuse)
target_compile_definitions(cli_tests PRIVATE
  PRIMFUSE_COMMAND="$<TARGET_FILE:primfuse>" PACKAGE_FOLDER="${PROJECT_BINARY_DIR}"
  OPS_PAGE="${PROJECT_SOURCE_DIR}/docs/ops.md"
  CMAKE_COMMAND="${CMAKE_COMMAND}" CMAKE_GENERATOR="${CMAKE_GENERATOR}"
  CMAKE_MAKE_PROGRAM="${CMAKE_MAKE_PROGRAM}")

primfuse_python_test(cli.Measure measure_test.py)
