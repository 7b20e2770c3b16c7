primfuse_layer(passes FOLDERS rewrites fusion plan USES primfuse_ir primfuse_machine)
