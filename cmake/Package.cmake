# Makes the build folder a package for find_package(primfuse), and gives this build the same names.

add_executable(primfuse::primfuse ALIAS primfuse)
foreach(library IN ITEMS builder rules_builder compiler)
  add_library(primfuse::${library} ALIAS primfuse_${library})
  set_target_properties(primfuse_${library} PROPERTIES EXPORT_NAME ${library})
endforeach()
include("${CMAKE_CURRENT_LIST_DIR}/PrimfuseAddLibrary.cmake")

# `root`, and those of our libraries that it links, at any depth.
function(primfuse_linked_layers result root)
  set(layers ${root})
  get_target_property(links ${root} LINK_LIBRARIES)
  list(FILTER links INCLUDE REGEX "^primfuse_")
  foreach(link IN LISTS links)
    primfuse_linked_layers(below ${link})
    list(APPEND layers ${below})
  endforeach()
  list(REMOVE_DUPLICATES layers)
  set(${result} ${layers} PARENT_SCOPE)
endfunction()

primfuse_linked_layers(builder_layers primfuse_builder)
export(TARGETS primfuse NAMESPACE primfuse:: FILE "${PROJECT_BINARY_DIR}/primfuseTargets.cmake")
export(TARGETS ${builder_layers} primfuse_rules_builder primfuse_compiler NAMESPACE primfuse::
       FILE "${PROJECT_BINARY_DIR}/primfuseBuilderTargets.cmake")

configure_file("${CMAKE_CURRENT_LIST_DIR}/primfuseBuilder.cmake.in" "${PROJECT_BINARY_DIR}/primfuseBuilder.cmake"
               @ONLY)
foreach(file IN ITEMS primfuseConfig.cmake PrimfuseAddLibrary.cmake PrimfuseHost.cmake aarch64-linux-gnu.cmake
                     host_builder/CMakeLists.txt)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${file}" "${PROJECT_BINARY_DIR}/${file}" COPYONLY)
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/primfuseConfigVersion.cmake"
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
