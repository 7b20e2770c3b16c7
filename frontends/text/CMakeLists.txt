primfuse_layer(text FOLDERS . USES primfuse_decomp PRIVATE primfuse_files)
