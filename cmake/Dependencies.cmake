# Finds what primfuse is built with. Halide and ONNX's schema come from their Python wheels, unless
# Halide_DIR and PRIMFUSE_ONNX_PROTO name them.

function(primfuse_find_wheel result package)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT folder)
    message(FATAL_ERROR "${Python3_EXECUTABLE} has no package '${package}'. "
                        "Run ./dev build, or pip install -r requirements.txt.")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

if(NOT Halide_DIR)
  primfuse_find_wheel(halide_wheel halide)
  # Debian's CMake does not search lib64.
  set(Halide_DIR "${halide_wheel}/lib64/cmake/Halide" CACHE PATH "Halide's CMake package" FORCE)
  set(HalideHelpers_DIR "${halide_wheel}/lib64/cmake/HalideHelpers" CACHE PATH "" FORCE)
endif()
if(NOT PRIMFUSE_ONNX_PROTO)
  primfuse_find_wheel(onnx_wheel onnx)
  set(PRIMFUSE_ONNX_PROTO "${onnx_wheel}/onnx.proto" CACHE FILEPATH "ONNX's protobuf schema")
endif()

find_package(Halide 21.0.0 EXACT REQUIRED)
find_package(fmt REQUIRED)
find_package(Protobuf REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
