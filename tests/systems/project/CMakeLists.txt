# Two models in one program, for the system of a toolchain file.
cmake_minimum_required(VERSION 3.22)
project(two_models C ${MORE_LANGUAGES})
find_package(primfuse REQUIRED)
primfuse_add_library(scale MODEL ../../aot/scale.pf)
primfuse_add_library(lookup MODEL ../../aot/lookup.pf)
add_executable(caller ../../aot/caller.c)
target_link_libraries(caller PRIVATE scale lookup)
