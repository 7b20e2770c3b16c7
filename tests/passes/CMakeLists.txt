primfuse_tests(passes SOURCES fusion_test.cpp machine_test.cpp narrow_test.cpp quantize_test.cpp
  scale_test.cpp simplify_test.cpp USES primfuse_passes primfuse_text)
