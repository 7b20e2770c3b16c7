primfuse_tests(runtime SOURCES runtime_test.cpp USES primfuse_runtime)
