primfuse_layer(decomp
  FOLDERS . classifiers detection elementwise gradients indexing layers linalg quantization reductions
          shapes signal spatial
  USES primfuse_ir)
