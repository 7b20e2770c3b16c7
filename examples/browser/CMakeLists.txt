# Sentence similarity with all-MiniLM-L6-v2, in a web page. From the top of the checkout:
#
#   cmake -S examples/browser -B build-browser -Dprimfuse_DIR="$PWD/build" --toolchain "$PWD/build/wasm32-wasi.cmake"
#   cmake --build build-browser && python3 -m http.server -d build-browser
#
# It downloads the int8 model (23 MB), unless -DMINILM_FOLDER=DIR names a folder with model.onnx and vocab.txt.
cmake_minimum_required(VERSION 3.22)
project(browser_example LANGUAGES C)

find_package(primfuse REQUIRED)

set(MINILM_FOLDER "" CACHE PATH "Has model.onnx and vocab.txt; they are downloaded if it is empty")
if(NOT MINILM_FOLDER)
  set(MINILM_FOLDER "${CMAKE_CURRENT_BINARY_DIR}/downloads")
  set(files https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9)
  file(DOWNLOAD ${files}/onnx/model_quantized.onnx "${MINILM_FOLDER}/model.onnx" TLS_VERIFY ON
       EXPECTED_HASH SHA256=afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1)
  file(DOWNLOAD ${files}/vocab.txt "${MINILM_FOLDER}/vocab.txt" TLS_VERIFY ON
       EXPECTED_HASH SHA256=07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3)
endif()

primfuse_add_library(minilm MODEL "${MINILM_FOLDER}/model.onnx" DIMS batch_size=1 sequence_length=1..128)

# A module with no main, whose functions the page calls.
add_executable(embed embed.c)
target_link_libraries(embed PRIVATE minilm)
target_link_options(embed PRIVATE -mexec-model=reactor -s -Wl,--export=token_buffer,--export=embed)
set_target_properties(embed PROPERTIES SUFFIX .wasm)

configure_file(index.html index.html COPYONLY)
configure_file("${MINILM_FOLDER}/vocab.txt" vocab.txt COPYONLY)
