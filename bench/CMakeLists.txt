find_package(benchmark REQUIRED)
add_executable(primfuse_bench core_rules.cpp)
target_link_libraries(primfuse_bench PRIVATE primfuse_aot primfuse_text benchmark::benchmark)
