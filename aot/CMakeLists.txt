primfuse_layer(codegen SOURCES codegen.cpp USES primfuse_passes PRIVATE primfuse_schedules)

file(GLOB runtime_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.[ch]")
set(codegen_patterns "")
foreach(stem IN ITEMS ir/* passes/* generators/* schedules/* schedules/gpu/* aot/codegen*)
  list(APPEND codegen_patterns "${PROJECT_SOURCE_DIR}/${stem}.cpp" "${PROJECT_SOURCE_DIR}/${stem}.h")
endforeach()
file(GLOB codegen_files CONFIGURE_DEPENDS ${codegen_patterns})
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" "-DRUNTIME_FILES=${runtime_files}"
          "-DCODEGEN_FILES=${codegen_files}" "-DHALIDE_VERSION=${Halide_VERSION}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake harness_main.c ${runtime_files} ${codegen_files}
  COMMENT "Embedding the runtime and the build id"
  VERBATIM)

primfuse_layer(aot
  SOURCES benchmark_source.cpp coprocess.cpp harness.cpp reflection.cpp tuning.cpp weights_file.cpp workspace.cpp
          archive.cpp bind_dims.cpp c_objects.cpp c_text.cpp cache.cpp compile.cpp driver.cpp executable.cpp
          interface.cpp kernel_files.cpp options.cpp process.cpp recipe.cpp size_table.cpp statements.cpp target.cpp
          temporary_folder.cpp weights.cpp write_files.cpp "${embedded}"
  USES primfuse_decomp primfuse_passes
  PRIVATE primfuse_codegen primfuse_files primfuse_runtime ${CMAKE_DL_LIBS})
target_include_directories(primfuse_aot PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(primfuse_aot PRIVATE PRIMFUSE_VERSION="${PROJECT_VERSION}")

# Each run compiles its own copy. This one is for the compiler's warnings and the linter.
add_library(primfuse_harness_check OBJECT harness_main.c)
target_compile_definitions(primfuse_harness_check PRIVATE ON_GPU=1 HAS_CLOCKS=1)
target_compile_options(primfuse_harness_check PRIVATE "-DNAMED(suffix)=model_##suffix")
target_include_directories(primfuse_harness_check PRIVATE "${PROJECT_SOURCE_DIR}/runtime")
