primfuse_layer(ir
  SOURCES array.cpp constraints.cpp dim.cpp dim_functions.cpp evaluate.cpp facts.cpp format.cpp graph.cpp
          ops.cpp scalar.cpp scalar_arithmetic.cpp tensor_type.cpp
  USES fmt::fmt)
