primfuse_layer(ir
  SOURCES array.cpp constraints.cpp dim.cpp dim_functions.cpp evaluate.cpp facts.cpp format.cpp formula.cpp
          graph.cpp named_sizes.cpp ops.cpp regions.cpp retrace.cpp scalar.cpp scalar_arithmetic.cpp tensor_type.cpp
  USES fmt::fmt)
