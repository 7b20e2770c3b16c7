# Sentence similarity with all-MiniLM-L6-v2, as a project outside primfuse. From the top of the checkout:
#
#   cmake -S examples/minilm -B build-minilm -Dprimfuse_DIR="$PWD/build"
#   cmake --build build-minilm && build-minilm/similarity
#
# It downloads the model (90 MB), unless -DMINILM_MODEL=/path/to/model.onnx names a copy.
cmake_minimum_required(VERSION 3.22)
project(minilm_example LANGUAGES C CXX)

find_package(primfuse REQUIRED)

set(MINILM_MODEL "" CACHE FILEPATH "onnx/model.onnx of Xenova/all-MiniLM-L6-v2; downloaded if empty")
if(NOT MINILM_MODEL)
  set(MINILM_MODEL "${CMAKE_CURRENT_BINARY_DIR}/model.onnx")
  set(revision 751bff37182d3f1213fa05d7196b954e230abad9)
  file(DOWNLOAD "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/${revision}/onnx/model.onnx"
       "${MINILM_MODEL}" TLS_VERIFY ON
       EXPECTED_HASH SHA256=759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e)
endif()

primfuse_add_library(minilm MODEL "${MINILM_MODEL}" DIMS sequence_length=1..512)

add_executable(similarity similarity.cpp)
target_compile_features(similarity PRIVATE cxx_std_17)
target_link_libraries(similarity PRIVATE minilm)
