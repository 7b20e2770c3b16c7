primfuse_layer(files SOURCES files.cpp npy.cpp USES primfuse_ir)
primfuse_layer(program SOURCES program.cpp sequence.cpp value_flow.cpp USES primfuse_decomp)

add_subdirectory(text)
add_subdirectory(onnx)
add_subdirectory(paddle)

primfuse_layer(frontends SOURCES load.cpp USES primfuse_files primfuse_onnx primfuse_paddle primfuse_text)
