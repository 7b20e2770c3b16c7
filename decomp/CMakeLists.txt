primfuse_layer(decomp
  FOLDERS . elementwise indexing layers linalg quantization reductions shapes signal spatial
  USES primfuse_ir)
