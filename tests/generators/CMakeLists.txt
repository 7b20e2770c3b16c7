# The references run over millions of values, so unlike the tests they are optimized.
primfuse_layer(scalar_test_support SOURCES elementwise_loop.cpp math_accuracy.cpp scalar_reference.cpp
               USES primfuse_scalar)
primfuse_tests(scalar SOURCES scalar_test.cpp vector_math_test.cpp USES primfuse_scalar_test_support)

add_executable(measure_ulp measure_ulp.cpp)
target_link_libraries(measure_ulp PRIVATE primfuse_scalar_test_support)
