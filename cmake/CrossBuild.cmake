# What add_subdirectory and FetchContent give a cross build: the host's primfuse, found or else built.

find_package(primfuse ${PROJECT_VERSION} EXACT CONFIG QUIET GLOBAL NO_CMAKE_FIND_ROOT_PATH
             NO_CMAKE_PACKAGE_REGISTRY)
if(primfuse_FOUND)
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/PrimfuseAddLibrary.cmake")
_primfuse_build_for_host(primfuse_host "${PROJECT_SOURCE_DIR}" bin/primfuse
                         -DCMAKE_BUILD_TYPE=Release -DPRIMFUSE_BUILD_TESTS=OFF -DPRIMFUSE_BUILD_EXAMPLES=OFF)
set(package "${CMAKE_CURRENT_BINARY_DIR}/primfuse_host.host")
add_executable(primfuse::primfuse IMPORTED GLOBAL)
set_target_properties(primfuse::primfuse PROPERTIES IMPORTED_LOCATION "${package}/bin/primfuse"
                                                    PRIMFUSE_PACKAGE "${package}")
add_dependencies(primfuse::primfuse primfuse_host)
