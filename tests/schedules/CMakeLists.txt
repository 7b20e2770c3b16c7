primfuse_tests(schedules
  SOURCES chains_test.cpp interpret.cpp kernel_check.cpp kernels_test.cpp random_graph.cpp random_graph_test.cpp
          regions_test.cpp rules_test.cpp spatial_test.cpp
  USES primfuse_schedules primfuse_test_support rule_cases)
primfuse_tests(lowered SOURCES lowered_test.cpp
  USES primfuse_aot primfuse_codegen primfuse_files primfuse_schedules primfuse_text)
