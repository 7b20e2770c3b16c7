primfuse_tests(onnx
  SOURCES files_test.cpp fixtures.cpp importers_test.cpp model_builder.cpp model_test.cpp
  USES primfuse_frontends primfuse_onnx_schema)
