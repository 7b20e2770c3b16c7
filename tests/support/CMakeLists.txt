primfuse_layer(test_support PRECOMPILED tests SOURCES arrays.cpp compiled.cpp gpu.cpp programs.cpp
               USES primfuse_aot primfuse_frontends GTest::gmock)
target_compile_options(primfuse_test_support PRIVATE -O0)
