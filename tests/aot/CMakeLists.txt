primfuse_tests(aot SOURCES library_test.cpp parts_test.cpp targets_test.cpp USES primfuse_test_support)
target_compile_definitions(aot_tests PRIVATE CALLER_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/caller.c")
