# torch_backend_test.py needs PyTorch, so `./dev torch` runs it.
foreach(topic IN ITEMS kernels models)
  primfuse_python_test(python.${topic} ${topic}_test.py)
  set_property(TEST python.${topic} APPEND PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
