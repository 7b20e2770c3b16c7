primfuse_layer(ir FOLDERS .)
