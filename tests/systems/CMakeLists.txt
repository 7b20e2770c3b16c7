foreach(system IN ITEMS apple windows wasm android)
  primfuse_python_test(systems.${system} ${system}_test.py)
  set_property(TEST systems.${system} APPEND PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/product")
endforeach()
