# Each archive gets its own copy, compiled from the text that aot/ embeds. This one serves the compiler's
# own CPU detection and the tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(primfuse_runtime STATIC ${sources})
set_target_properties(primfuse_runtime PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(primfuse_runtime PRIVATE . system INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_link_libraries(primfuse_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
