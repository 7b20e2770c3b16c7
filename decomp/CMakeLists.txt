primfuse_layer(decomp
  SOURCES activations.cpp arg.cpp arithmetic.cpp axes.cpp broadcast.cpp decompose.cpp elementwise.cpp glue.cpp
          linalg.cpp logsumexp.cpp normalization.cpp rectifiers.cpp reductions.cpp rules.cpp shapes.cpp
  USES primfuse_ir)
