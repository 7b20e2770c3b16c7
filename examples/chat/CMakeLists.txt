# A chat with a language model, as a project outside primfuse. From the top of the checkout:
#
#   pip install onnxruntime-genai onnxscript torch transformers
#   python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu \
#     -o build-chat/model --extra_options prune_lm_head=true hf_token=false
#   cmake -S examples/chat -B build-chat -Dprimfuse_DIR="$PWD/build"
#   cmake --build build-chat --parallel && build-chat/chat build-chat/model
#
# The first two commands only export the model. Another model will do if its prompts are in ChatML, as Qwen's are.
cmake_minimum_required(VERSION 3.28)
project(chat_example LANGUAGES C CXX)

find_package(primfuse REQUIRED)

set(MODEL_FOLDER "${CMAKE_CURRENT_BINARY_DIR}/model" CACHE PATH "What ONNX Runtime's model builder wrote")
file(READ "${MODEL_FOLDER}/genai_config.json" config)
string(JSON head_size GET "${config}" model decoder head_size)

primfuse_add_library(language_model MODEL "${MODEL_FOLDER}/model.onnx" CARRY past_key_values.*=present.*
                     DIMS batch_size=1 kv_cache_dim=${head_size})

# PyTorch's C++ tokenizers, which read a tokenizer.json.
include(FetchContent)
set(SUPPORT_REGEX_LOOKAHEAD ON CACHE BOOL "")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
FetchContent_Declare(
  tokenizers
  URL https://files.pythonhosted.org/packages/0c/a7/d07ebde1011d704e4ab5c8fcb46fc71cb72fdf2c393f85202f7dfb8fd669/pytorch_tokenizers-1.0.1.tar.gz
  URL_HASH SHA256=19938c0efd5348fb0589610094c1c6bf6e055b20889f6250068d2b552a0b137b
  EXCLUDE_FROM_ALL SYSTEM)
add_compile_definitions(TK_LOG_ENABLED=0)
FetchContent_MakeAvailable(tokenizers)

add_executable(chat chat.cpp)
target_compile_features(chat PRIVATE cxx_std_20)
target_link_libraries(chat PRIVATE language_model tokenizers)
