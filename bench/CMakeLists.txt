find_package(benchmark REQUIRED)
add_executable(primfuse_bench core_rules.cpp)
target_link_libraries(primfuse_bench PRIVATE primfuse_aot primfuse_text benchmark::benchmark)

# The bundle compiles its own copy. This one is for the compiler's warnings and the linter.
add_library(gpu_bundle_check OBJECT gpu_bundle/check.c)
target_link_libraries(gpu_bundle_check PRIVATE primfuse_runtime)

add_executable(primfuse_stencils stencils/main.cpp stencils/pipelines.cpp)
target_link_libraries(primfuse_stencils PRIVATE primfuse_aot primfuse_frontends Halide::Halide)
target_compile_definitions(primfuse_stencils PRIVATE
  STENCILS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/stencils" ADAMS2019_PLUGIN="$<TARGET_FILE:Halide::Adams2019>")
primfuse_use_precompiled(primfuse_stencils halide)
