primfuse_tests(aot SOURCES autoschedulers_test.cpp carry_test.cpp library_test.cpp parts_test.cpp tuning_test.cpp
  weights_test.cpp
  USES primfuse_test_support)
target_compile_definitions(aot_tests PRIVATE SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

primfuse_add_library(scale MODEL scale.pf)
primfuse_add_library(lookup MODEL lookup.pf)
add_executable(c99_caller caller.c)
set_target_properties(c99_caller PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(c99_caller PRIVATE scale lookup)
add_test(NAME aot.CallerBuiltByCMake COMMAND c99_caller)

primfuse_add_library(positives MODEL positives.pf TARGET host)
add_executable(found_caller found_caller.c)
target_link_libraries(found_caller PRIVATE positives)
target_link_options(found_caller PRIVATE -Wl,--wrap=malloc)
add_test(NAME aot.FoundShapesInC COMMAND found_caller)

primfuse_add_library(running_mean MODEL running_mean.pf TARGET host CARRY past=present)
add_executable(carry_caller carry_caller.c)
target_link_libraries(carry_caller PRIVATE running_mean)
target_link_options(carry_caller PRIVATE -Wl,--wrap=malloc,--wrap=posix_memalign)
add_test(NAME aot.CarriedSequencesInC COMMAND carry_caller)

primfuse_add_library(minilm MODEL minilm_interface.pf TARGET host)
add_library(minilm_example OBJECT "${PROJECT_SOURCE_DIR}/examples/minilm/similarity.cpp"
                                  "${PROJECT_SOURCE_DIR}/examples/browser/embed.c")
target_link_libraries(minilm_example PRIVATE minilm)

primfuse_add_library(language_model MODEL language_model_interface.pf TARGET host CARRY past=present)
find_path(TOKENIZERS_INCLUDE_DIR pytorch/tokenizers/hf_tokenizer.h
          HINTS "${Python3_SITEARCH}/pytorch_tokenizers/include")
if(TOKENIZERS_INCLUDE_DIR)
  add_library(chat_example OBJECT "${PROJECT_SOURCE_DIR}/examples/chat/chat.cpp")
  target_include_directories(chat_example SYSTEM PRIVATE "${TOKENIZERS_INCLUDE_DIR}")
  target_link_libraries(chat_example PRIVATE language_model)
endif()

primfuse_add_library(voice MODEL voice_interface.pf TARGET host)
include("${PROJECT_SOURCE_DIR}/examples/speech/settings.cmake")
write_voice_settings("${CMAKE_CURRENT_SOURCE_DIR}/voice_interface.json" "${CMAKE_CURRENT_BINARY_DIR}/voice_settings.h")
add_executable(speech_example "${PROJECT_SOURCE_DIR}/examples/speech/speak.c")
target_include_directories(speech_example PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(speech_example PRIVATE voice)
add_test(NAME aot.SpeechExample COMMAND speech_example "ə\"" speech.wav)
set_tests_properties(aot.SpeechExample PROPERTIES PASS_REGULAR_EXPRESSION "wrote 0.84 s")
