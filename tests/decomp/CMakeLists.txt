# A library, so that the tests of compiled kernels run the same cases.
add_library(rule_cases STATIC rule_case.cpp rule_cases.cpp)
target_compile_options(rule_cases PRIVATE -O0)
target_link_libraries(rule_cases PUBLIC primfuse_decomp GTest::gtest)

primfuse_tests(decomp SOURCES ops_test.cpp rules_test.cpp USES rule_cases)
