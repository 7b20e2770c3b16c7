# Each archive gets its own copy, compiled from the text that aot/ embeds. This one serves the compiler's
# own CPU detection and the tests.
add_library(primfuse_runtime STATIC
  call.c cpu.c dlpack.c instance.c gpu_driver.c gpu_instance.c gpu_statements.c pool.c processors.c sort.c
  stream.c strips.c worker.c
  dlpack_abi.h instance.h driver_abi.h driver_checks.h float_mode.h gpu.h gpu_driver.h kernel_abi.h pf_runtime.h
  pool.h processors.h)
set_target_properties(primfuse_runtime PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(primfuse_runtime INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_link_libraries(primfuse_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
