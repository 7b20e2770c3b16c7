set(nvidia_tools "${Python3_SITELIB}/nvidia/cu13/bin")
add_subdirectory(ptx)

add_library(fake_cuda SHARED fake_cuda.cpp)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fake-cuda")
target_include_directories(fake_cuda PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(fake_cuda PRIVATE ptx_executor)
# Programs that have no sanitizer's runtime load it too.
target_compile_options(fake_cuda PRIVATE -fno-sanitize=all)
target_link_options(fake_cuda PRIVATE -fno-sanitize=all)

primfuse_tests(targets SOURCES gpu_host_test.cpp gpu_narrow_test.cpp gpu_schedules_test.cpp gpu_speed_test.cpp platforms_test.cpp
  USES fake_cuda primfuse_kernel_check)
target_compile_definitions(targets_tests PRIVATE FAKE_CUDA_FOLDER="$<TARGET_FILE_DIR:fake_cuda>"
                                                 NVIDIA_TOOLS="${nvidia_tools}"
                                                 RUN_WASI="${PROJECT_SOURCE_DIR}/cmake/run_wasi.mjs"
                                                 BOCHS="${CMAKE_CURRENT_SOURCE_DIR}/bochs/run.py")

primfuse_python_test(targets.Commands commands_test.py "$<TARGET_FILE_DIR:fake_cuda>" "${nvidia_tools}")
primfuse_python_test(targets.IntegerDots integer_dots_test.py)
