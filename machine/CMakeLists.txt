primfuse_layer(machine FOLDERS . PRIVATE primfuse_runtime)
