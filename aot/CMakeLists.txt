primfuse_layer(codegen SOURCES codegen.cpp USES primfuse_passes PRIVATE primfuse_schedules)

file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.[ch]")
set(codegen_patterns "${CMAKE_CURRENT_SOURCE_DIR}/codegen.*")
foreach(folder IN ITEMS include/primfuse/ir ir machine passes generators schedules)
  list(APPEND codegen_patterns "${PROJECT_SOURCE_DIR}/${folder}/*.cpp" "${PROJECT_SOURCE_DIR}/${folder}/*.h")
endforeach()
file(GLOB_RECURSE codegen_files CONFIGURE_DEPENDS ${codegen_patterns})
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" "-DRUNTIME_FILES=${runtime_files}"
          "-DCODEGEN_FILES=${codegen_files}" "-DHALIDE_VERSION=${Halide_VERSION}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake run/harness_main.c ${runtime_files} ${codegen_files}
  COMMENT "Embedding the runtime and the build id"
  VERBATIM)

primfuse_layer(aot
  FOLDERS driver objects run workers
  SOURCES compile.cpp hints.cpp options.cpp tuning.cpp write_files.cpp "${embedded}"
  USES primfuse_decomp primfuse_passes
  PRIVATE primfuse_codegen primfuse_files primfuse_runtime ${CMAKE_DL_LIBS})
target_include_directories(primfuse_aot PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(primfuse_aot PRIVATE PRIMFUSE_VERSION="${PROJECT_VERSION}")

# Each run compiles its own copy. This one is for the compiler's warnings and the linter.
add_library(primfuse_harness_check OBJECT run/harness_main.c)
target_compile_definitions(primfuse_harness_check PRIVATE ON_GPU=1 HAS_CLOCKS=1)
target_compile_options(primfuse_harness_check PRIVATE "-DNAMED(suffix)=model_##suffix")
target_include_directories(primfuse_harness_check PRIVATE "${PROJECT_SOURCE_DIR}/runtime"
                                                          "${PROJECT_SOURCE_DIR}/runtime/system")
