# The builder of a cross build's GRAPH or RULES, which has to run on the build machine.
cmake_minimum_required(VERSION 3.22)
project(primfuse_host_builder C CXX)

find_package(primfuse REQUIRED COMPONENTS compiler)
file(STRINGS "${SOURCE_LIST}" sources ENCODING UTF-8)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${SOURCE_LIST}")
add_executable(builder ${sources})
target_link_libraries(builder PRIVATE ${LIBRARY})
