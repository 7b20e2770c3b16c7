primfuse_tests(gradients SOURCES differences.cpp programs_test.cpp rules_test.cpp special_points_test.cpp
  USES primfuse_kernel_check rule_cases)
primfuse_compile_by_folder(gradients_tests)
