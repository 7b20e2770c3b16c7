# Defines the command primfuse::primfuse and the function primfuse_add_library. The component `compiler` adds
# the library primfuse::compiler.

if(CMAKE_VERSION VERSION_LESS 3.22)
  set(primfuse_FOUND FALSE)
  set(primfuse_NOT_FOUND_MESSAGE "primfuse needs CMake 3.22 or newer, but this is ${CMAKE_VERSION}.")
  return()
endif()

# A function keeps the policies of the place where it is defined.
cmake_policy(VERSION 3.22...3.28)
include("${CMAKE_CURRENT_LIST_DIR}/primfuseTargets.cmake")
set_target_properties(primfuse::primfuse PROPERTIES PRIMFUSE_PACKAGE "${CMAKE_CURRENT_LIST_DIR}")
include("${CMAKE_CURRENT_LIST_DIR}/PrimfuseAddLibrary.cmake")
if("compiler" IN_LIST primfuse_FIND_COMPONENTS AND NOT TARGET primfuse::compiler)
  include("${CMAKE_CURRENT_LIST_DIR}/primfuseBuilder.cmake")
endif()
