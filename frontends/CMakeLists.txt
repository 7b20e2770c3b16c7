primfuse_layer(files SOURCES files.cpp npy.cpp USES primfuse_ir)

add_subdirectory(text)
add_subdirectory(onnx)
