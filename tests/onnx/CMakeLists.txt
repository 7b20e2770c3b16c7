primfuse_tests(onnx
  SOURCES files_test.cpp fixtures.cpp importers_test.cpp model_builder.cpp model_test.cpp
          local_functions_test.cpp refusals_test.cpp
  USES primfuse_frontends primfuse_onnx_schema)

# These run the command from Python. A build with dependencies of its own may have no onnx package.
find_package(Python3 3.11 COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import onnx" RESULT_VARIABLE lacks_onnx ERROR_QUIET)
add_test(NAME onnx.Command COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/command_test.py")
add_test(NAME onnx.ControlFlow
  COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/control_flow_test.py")
add_test(NAME onnx.Reference COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/reference_test.py")
add_test(NAME onnx.ConformanceSample
  COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/conformance.py" "$<TARGET_FILE:primfuse>"
          --sample 60 --jobs 1)
set_tests_properties(onnx.Command onnx.ControlFlow onnx.Reference onnx.ConformanceSample PROPERTIES
  ENVIRONMENT "PRIMFUSE=$<TARGET_FILE:primfuse>;PRIMFUSE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
if(NOT lacks_onnx EQUAL 0)
  set_tests_properties(onnx.Command onnx.ControlFlow onnx.Reference onnx.ConformanceSample PROPERTIES DISABLED TRUE)
endif()
