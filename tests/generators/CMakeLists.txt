# The references run over millions of values, so unlike the tests they are optimized.
primfuse_layer(scalar_test_support SOURCES elementwise_loop.cpp math_accuracy.cpp scalar_reference.cpp
               USES primfuse_generators)
primfuse_tests(scalar SOURCES scalar_test.cpp vector_math_test.cpp USES primfuse_scalar_test_support)

add_executable(measure_ulp measure_ulp.cpp)
target_link_libraries(measure_ulp PRIVATE primfuse_scalar_test_support)

set(alone_libraries)
function(primitive_alone generator)
  add_halide_library(alone_${generator} FROM primfuse_primitives GENERATOR ${generator} FEATURES strict_float
                     USE_RUNTIME alone_runtime PARAMS ${ARGN})
  set(alone_libraries ${alone_libraries} alone_${generator} PARENT_SCOPE)
endfunction()

add_halide_runtime(alone_runtime)
primitive_alone(elementwise_pow a.type=float32 a.dim=1 b.type=float32 b.dim=1 result.type=float32 result.dim=1)
primitive_alone(maximum a.type=float32 a.dim=1 b.type=float32 b.dim=1 result.type=float32 result.dim=1)
primitive_alone(cast from=f32 to=i8 a.type=float32 a.dim=1 result.type=int8 result.dim=1)
primitive_alone(concat pieces.type=float32 pieces.dim=1 pieces.size=2 lengths.size=2 result.type=float32 result.dim=1)
primitive_alone(reshape operand.type=float32 operand.dim=2 inner_extents.size=1 strides.size=2
                result.type=float32 result.dim=2)
primitive_alone(reduce op=add a.type=float32 a.dim=2 extents.size=1 result.type=float32 result.dim=1)
primfuse_tests(standalone SOURCES standalone_test.cpp USES ${alone_libraries} Halide::Runtime scale lookup)
