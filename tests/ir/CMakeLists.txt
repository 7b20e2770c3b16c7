primfuse_tests(ir SOURCES dim_test.cpp graph_test.cpp scalar_test.cpp USES primfuse_ir)
