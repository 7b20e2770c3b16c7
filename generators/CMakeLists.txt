primfuse_layer(scalar PRECOMPILED halide SOURCES convert.cpp scalar.cpp vector_math.cpp USES Halide::Halide)

primfuse_layer(generators PRECOMPILED halide
  SOURCES compose.cpp elementwise.cpp generator_choice.cpp primitive.cpp reduction.cpp updates.cpp views.cpp
  USES primfuse_passes primfuse_scalar Halide::Halide)

# The primitives alone: add_halide_library(name FROM primfuse_primitives GENERATOR reshape ...).
add_executable(primfuse_primitives main.cpp)
target_link_libraries(primfuse_primitives PRIVATE primfuse_generators)
