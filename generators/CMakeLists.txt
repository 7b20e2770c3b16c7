primfuse_layer(generators PRECOMPILED halide FOLDERS primitives
  SOURCES compose.cpp f64_math.cpp generator_choice.cpp sizes.cpp vector_math.cpp words.cpp
  USES primfuse_passes Halide::Halide)

# The primitives alone: add_halide_library(name FROM primfuse_primitives GENERATOR reshape ...).
add_executable(primfuse_primitives main.cpp)
target_link_libraries(primfuse_primitives PRIVATE primfuse_generators)
