# A library, so that the tests of compiled kernels run the same cases.
add_library(rule_cases STATIC examples.cpp rule_case.cpp rule_cases.cpp
  activation_cases.cpp elementwise_cases.cpp lookup_cases.cpp loss_cases.cpp norm_cases.cpp product_cases.cpp
  packing_cases.cpp row_cases.cpp shape_cases.cpp)
target_compile_options(rule_cases PRIVATE -O0)
target_link_libraries(rule_cases PUBLIC primfuse_decomp GTest::gmock)
primfuse_compile_by_folder(rule_cases)
primfuse_use_precompiled(rule_cases tests)

primfuse_tests(decomp SOURCES dropout_test.cpp examples_test.cpp ops_test.cpp paddle_test.cpp rules_test.cpp
  USES primfuse_text rule_cases)
primfuse_python_test(decomp.Loops loops_test.py)

primfuse_tests(accuracy SOURCES accuracy_test.cpp USES primfuse_test_support)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME accuracy.WithoutFma COMMAND accuracy_tests)
  set_tests_properties(accuracy.WithoutFma PROPERTIES
    ENVIRONMENT "PRIMFUSE_ISA=sse41;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
endif()
