primfuse_layer(passes FOLDERS rewrites narrow fusion plan USES primfuse_decomp primfuse_machine)
