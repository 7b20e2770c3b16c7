# These use primfuse as its users do: through the command, a C compiler and CMake.
foreach(topic IN ITEMS embed files interface layout quantize survive)
  primfuse_python_test(product.${topic} ${topic}_test.py)
endforeach()
primfuse_python_test(product.install install_test.py "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}")
if(PRIMFUSE_BUILD_EXAMPLES)
  primfuse_python_test(product.image image_test.py $<TARGET_FILE:primfuse_image>)
endif()

# The tests compile their own copies. These are for the compiler's warnings and the linter.
primfuse_add_library(block MODEL block.pf DIMS n=1..70 TARGET host)
add_library(product_programs OBJECT host_state.c many_threads.c no_system_calls.c other_machine.c)
target_link_libraries(product_programs PRIVATE block)
