# The classes of ONNX's schema. They are not our code, so they get no warnings, here or where included.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
cmake_path(GET PRIMFUSE_ONNX_PROTO PARENT_PATH schema_folder)
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/onnx.pb.cc" "${generated}/onnx.pb.h"
  COMMAND protobuf::protoc "--cpp_out=${generated}" "--proto_path=${schema_folder}" "${PRIMFUSE_ONNX_PROTO}"
  DEPENDS "${PRIMFUSE_ONNX_PROTO}"
  VERBATIM)
add_library(primfuse_onnx_schema STATIC "${generated}/onnx.pb.cc")
target_compile_options(primfuse_onnx_schema PRIVATE -w)
target_include_directories(primfuse_onnx_schema SYSTEM PUBLIC "$<BUILD_INTERFACE:${generated}>")
target_link_libraries(primfuse_onnx_schema PUBLIC protobuf::libprotobuf)

primfuse_layer(onnx
  FOLDERS . ai_onnx ai_onnx_ml com_microsoft proto
  USES primfuse_decomp primfuse_program
  PRIVATE primfuse_files primfuse_onnx_schema)
