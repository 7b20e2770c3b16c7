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
  SOURCES import.cpp importers.cpp known_values.cpp model_file.cpp node.cpp node_order.cpp tensors.cpp
          local_functions.cpp select_outputs.cpp unsupported.cpp value_uses.cpp
          ops/control_flow.cpp ops/recurrent.cpp
          ops/activations.cpp ops/arithmetic.cpp ops/creation.cpp ops/indexing.cpp ops/linear.cpp
          ops/normalization.cpp ops/reductions.cpp ops/shapes.cpp ops/resize.cpp ops/spatial.cpp
          ops/attention.cpp ops/channel_norms.cpp ops/losses.cpp ops/nonlinearities.cpp ops/positions.cpp
          ops/ordered.cpp ops/quantization.cpp ops/sampling.cpp ops/scatter.cpp ops/signal.cpp
          ops/reshape_target.cpp ops/window_attributes.cpp
  USES primfuse_decomp primfuse_program
  PRIVATE primfuse_files primfuse_onnx_schema)
