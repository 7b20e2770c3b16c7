primfuse_layer(paddle
  SOURCES import.cpp liveness.cpp ops.cpp parameter_file.cpp program_file.cpp
          ops/activations.cpp ops/arithmetic.cpp ops/creation.cpp ops/indexing.cpp ops/interpolation.cpp
          ops/recurrent.cpp ops/spatial.cpp
  USES primfuse_decomp primfuse_program
  PRIVATE primfuse_files "$<BUILD_LOCAL_INTERFACE:nlohmann_json::nlohmann_json>")
