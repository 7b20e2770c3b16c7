primfuse_layer(kernel_check PRECOMPILED tests SOURCES interpret.cpp kernel_check.cpp random_narrow.cpp
  USES primfuse_test_support)
target_compile_options(primfuse_kernel_check PRIVATE -O0)

primfuse_tests(schedules
  SOURCES chains_test.cpp extremes_test.cpp found_dims_test.cpp kernels_test.cpp narrow_test.cpp numerical_test.cpp
          packing_test.cpp random_graph.cpp random_graph_test.cpp regions_test.cpp rules_test.cpp spatial_test.cpp
          weight_rewrites_test.cpp winograd_test.cpp
  USES primfuse_kernel_check primfuse_schedules rule_cases)
primfuse_tests(lowered SOURCES lowered_test.cpp
  USES primfuse_aot primfuse_codegen primfuse_files primfuse_schedules primfuse_text)
