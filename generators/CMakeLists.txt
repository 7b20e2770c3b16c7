primfuse_layer(scalar SOURCES convert.cpp scalar.cpp vector_math.cpp USES Halide::Halide fmt::fmt)
