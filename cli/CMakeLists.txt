primfuse_layer(cli
  FOLDERS commands
  SOURCES cli.cpp gradients.cpp inputs.cpp progress_bar.cpp request.cpp sources.cpp
  USES primfuse_ir
  PRIVATE primfuse_aot primfuse_frontends primfuse_measure primfuse_runtime "$<BUILD_LOCAL_INTERFACE:CLI11::CLI11>"
          "$<BUILD_LOCAL_INTERFACE:nlohmann_json::nlohmann_json>")
target_compile_definitions(primfuse_cli PRIVATE PRIMFUSE_VERSION="${PROJECT_VERSION}")

add_executable(primfuse main.cpp)
target_link_libraries(primfuse PRIVATE primfuse_cli)

# The command with a user's build_graph in place of a model file.
primfuse_layer(builder SOURCES builder_main.cpp USES primfuse_decomp PRIVATE primfuse_cli)

# The command with a user's add_rules.
primfuse_layer(rules_builder SOURCES rules_main.cpp USES primfuse_decomp PRIVATE primfuse_cli)

# Building the command makes the build folder a whole package.
add_dependencies(primfuse primfuse_builder primfuse_rules_builder)

# The compiler as a library, with no main.
add_library(primfuse_compiler INTERFACE)
target_link_libraries(primfuse_compiler INTERFACE primfuse_aot primfuse_frontends)
