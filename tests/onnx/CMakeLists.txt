primfuse_tests(onnx
  SOURCES files_test.cpp fixtures.cpp importers_test.cpp model_builder.cpp model_test.cpp
          local_functions_test.cpp microsoft_cases.cpp narrow_types_test.cpp network_cases.cpp
          refusals_test.cpp reshape_test.cpp
  USES primfuse_frontends primfuse_onnx_schema)

primfuse_python_test(onnx.Command command_test.py)
primfuse_python_test(onnx.ControlFlow control_flow_test.py)
primfuse_python_test(onnx.Reference reference_test.py)
primfuse_python_test(onnx.ConformanceSample "${PROJECT_SOURCE_DIR}/tools/conformance.py"
                     "$<TARGET_FILE:primfuse>" --sample 60 --jobs 1)
