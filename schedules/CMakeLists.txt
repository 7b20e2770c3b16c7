primfuse_layer(schedules PRECOMPILED halide
  SOURCES autoschedulers.cpp cpu.cpp cpu_dot.cpp cpu_map.cpp cpu_row.cpp cpu_update.cpp gpu.cpp
          kernel_module.cpp prefetch.cpp row_passes.cpp scratch.cpp tiling.cpp
  USES primfuse_generators
  PRIVATE ${CMAKE_DL_LIBS})
