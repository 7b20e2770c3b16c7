primfuse_layer(schedules PRECOMPILED halide
  SOURCES autoschedulers.cpp cpu.cpp cpu_dot.cpp cpu_map.cpp cpu_row.cpp cpu_update.cpp
          dot_tiling.cpp kernel_module.cpp prefetch.cpp row_passes.cpp scratch.cpp shuffles.cpp stream.cpp
          stream_tiling.cpp tiling.cpp
          gpu/attention.cpp gpu/chunks.cpp gpu/dot.cpp gpu/dot_operand.cpp gpu/dot_tile.cpp gpu/dot_tiling.cpp
          gpu/dot_warp.cpp gpu/map.cpp gpu/module.cpp gpu/offload.cpp gpu/ptx.cpp gpu/row.cpp
          gpu/runtime_entries.cpp gpu/thread.cpp gpu/tiling.cpp gpu/update.cpp gpu/values.cpp
  USES primfuse_generators
  PRIVATE ${CMAKE_DL_LIBS})
