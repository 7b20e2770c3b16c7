primfuse_layer(passes FOLDERS quantize narrow winograd rewrites carry fusion lower plan
  USES primfuse_decomp primfuse_machine)

# Its loops visit every weight, and are written to be vectorized.
set_source_files_properties(quantize/codes.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math"
                                                          SKIP_PRECOMPILE_HEADERS ON)
