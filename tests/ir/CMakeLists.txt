primfuse_tests(ir SOURCES array_test.cpp dim_test.cpp graph_test.cpp scalar_test.cpp USES primfuse_ir)
