primfuse_layer(decomp
  SOURCES recurrent.cpp scans.cpp scatter.cpp sorting.cpp
          activations.cpp arg.cpp arithmetic.cpp axes.cpp broadcast.cpp decompose.cpp elementwise.cpp glue.cpp
          linalg.cpp logsumexp.cpp normalization.cpp rectifiers.cpp reductions.cpp rules.cpp shapes.cpp
          convolution.cpp padding.cpp pooling.cpp resample.cpp windows.cpp
          attention.cpp channel_norms.cpp einsum.cpp losses.cpp nonlinearities.cpp positions.cpp
          quantization.cpp rearrange.cpp trigonometry.cpp
          box_pooling.cpp determinant.cpp fourier.cpp mel.cpp overlap_add.cpp sampling.cpp
          dropout.cpp grids.cpp lookup.cpp operands.cpp random.cpp variants.cpp vector_norms.cpp
          block_formats.cpp packing.cpp sequence_mixers.cpp
  USES primfuse_ir)
