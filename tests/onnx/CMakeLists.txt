primfuse_tests(onnx
  SOURCES files_test.cpp fixtures.cpp importers_test.cpp model_builder.cpp model_test.cpp
          local_functions_test.cpp microsoft_cases.cpp narrow_types_test.cpp network_cases.cpp
          refusals_test.cpp reshape_test.cpp
  USES primfuse_frontends primfuse_onnx_schema)
target_compile_definitions(onnx_tests PRIVATE SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

primfuse_python_test(onnx.Command command_test.py)
primfuse_python_test(onnx.ControlFlow control_flow_test.py)
primfuse_python_test(onnx.Classical classical_test.py)
primfuse_python_test(onnx.FoundDims found_dims_test.py)
primfuse_python_test(onnx.Microsoft microsoft_test.py)
primfuse_python_test(onnx.Reference reference_test.py)
primfuse_python_test(onnx.ConformanceSample "${PROJECT_SOURCE_DIR}/tools/conformance.py"
                     "$<TARGET_FILE:primfuse>" --sample 60 --jobs 1)
