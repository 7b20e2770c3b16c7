primfuse_layer(paddle
  FOLDERS .
  USES primfuse_decomp primfuse_program
  PRIVATE primfuse_files "$<BUILD_LOCAL_INTERFACE:nlohmann_json::nlohmann_json>")
