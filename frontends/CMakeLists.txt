primfuse_layer(files SOURCES files.cpp npy.cpp USES primfuse_ir)

add_subdirectory(text)
add_subdirectory(onnx)

primfuse_layer(frontends SOURCES load.cpp USES primfuse_files primfuse_onnx primfuse_text)
