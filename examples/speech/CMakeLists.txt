# Text to speech with a voice of Piper, as a project outside primfuse. From the top of the checkout:
#
#   cmake -S examples/speech -B build-speech -Dprimfuse_DIR="$PWD/build"
#   cmake --build build-speech && build-speech/speak "həlˈoʊ wˈɜːld" hello.wav
#
# It downloads the voice (63 MB), unless -DVOICE=/path/to/voice.onnx names one that has its .json beside it.
cmake_minimum_required(VERSION 3.22)
project(speech_example LANGUAGES C)

find_package(primfuse REQUIRED)

set(VOICE "" CACHE FILEPATH "A Piper voice with one speaker; downloaded if empty")
if(NOT VOICE)
  set(VOICE "${CMAKE_CURRENT_BINARY_DIR}/voice.onnx")
  set(revision 787e2bde51f316fdd6727dbe37b765f37c766413)
  set(url "https://huggingface.co/rhasspy/piper-voices/resolve/${revision}/en/en_US/ljspeech/medium")
  file(DOWNLOAD "${url}/en_US-ljspeech-medium.onnx" "${VOICE}" TLS_VERIFY ON
       EXPECTED_HASH SHA256=6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22)
  file(DOWNLOAD "${url}/en_US-ljspeech-medium.onnx.json" "${VOICE}.json" TLS_VERIFY ON
       EXPECTED_HASH SHA256=141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860)
endif()

primfuse_add_library(voice MODEL "${VOICE}" DIMS batch_size=1)
include(settings.cmake)
write_voice_settings("${VOICE}.json" "${CMAKE_CURRENT_BINARY_DIR}/voice_settings.h")

add_executable(speak speak.c)
target_include_directories(speak PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(speak PRIVATE voice)
