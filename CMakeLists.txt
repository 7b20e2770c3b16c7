cmake_minimum_required(VERSION 3.28)
project(primfuse VERSION 0.1.0 LANGUAGES C CXX)

if(CMAKE_CROSSCOMPILING)
  include(cmake/CrossBuild.cmake)
  return()
endif()

option(PRIMFUSE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PRIMFUSE_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(PRIMFUSE_BUILD_PYTHON "Build the Python package" OFF)
option(PRIMFUSE_INSTALL "Install the command and its CMake package" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
# The Python module links our libraries. Programs get the same flags, since they share precompiled headers.
add_compile_options(-fPIC -fno-semantic-interposition)

include(cmake/Dependencies.cmake)

# A header is included by its folder in the pipeline, as "ir/graph.h", whether it is public or not.
add_library(primfuse_headers INTERFACE)
target_include_directories(primfuse_headers INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/include/primfuse;${PROJECT_SOURCE_DIR}>")
target_compile_features(primfuse_headers INTERFACE cxx_std_20)
target_link_libraries(primfuse_headers INTERFACE fmt::fmt)

include(cmake/PrecompiledHeaders.cmake)
primfuse_add_precompiled(core)
primfuse_add_precompiled(halide HEADERS <Halide.h> USES Halide::Halide)

include(cmake/Layers.cmake)

add_subdirectory(ir)
add_subdirectory(decomp)
add_subdirectory(frontends)
add_subdirectory(runtime)
add_subdirectory(machine)
add_subdirectory(passes)
add_subdirectory(generators)
add_subdirectory(schedules)
add_subdirectory(aot)
add_subdirectory(measure)
add_subdirectory(cli)
include(cmake/Package.cmake)

if(PRIMFUSE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PRIMFUSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PRIMFUSE_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
