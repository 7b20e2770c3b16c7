primfuse_layer(schedules PRECOMPILED halide
  FOLDERS . cpu gpu gpu/dot lowered
  USES primfuse_generators
  PRIVATE ${CMAKE_DL_LIBS})
