primfuse_layer(passes
  SOURCES chains.cpp digits.cpp
          dot_axes.cpp finish_kernel.cpp fold.cpp fold_weights.cpp fuse.cpp fuse_attention.cpp guard_indices.cpp
          kernel.cpp loop_space.cpp lower.cpp memory_plan.cpp narrow_dots.cpp pack.cpp partition.cpp pieces.cpp plan.cpp
          plan_text.cpp simplify.cpp states.cpp simplify_arithmetic.cpp simplify_views.cpp sink_transposes.cpp
          offsets.cpp spell_out_dims.cpp unroll_taps.cpp winograd.cpp winograd_tiles.cpp
  USES primfuse_ir)
