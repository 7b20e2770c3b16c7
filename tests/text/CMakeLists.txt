primfuse_tests(text SOURCES numbers_test.cpp numpy_test.cpp parser_test.cpp printer_test.cpp USES primfuse_text primfuse_files rule_cases)
