# One Paddle model with an op that primfuse does not know, compiled with a rule in .pf and with one in C++.
primfuse_add_library(by_text MODEL model.json RULES soft_clip.pf)
primfuse_add_library(by_code MODEL model.json RULES soft_clip.cpp)

add_executable(primfuse_custom_op main.c)
target_link_libraries(primfuse_custom_op PRIVATE by_text by_code)

if(PRIMFUSE_BUILD_TESTS)
  add_test(NAME examples.CustomOp COMMAND primfuse_custom_op)
  set_tests_properties(examples.CustomOp PROPERTIES
    PASS_REGULAR_EXPRESSION "^-100 -> -2.0000 -2.0000\n1 -> 0.9242 0.9242\n4 -> 1.9281 1.9281\n$")
endif()
