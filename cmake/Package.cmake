# Makes the build folder a package for find_package(primfuse), installs the same, and gives this build the same names.

add_executable(primfuse::primfuse ALIAS primfuse)
foreach(library IN ITEMS builder rules_builder compiler)
  add_library(primfuse::${library} ALIAS primfuse_${library})
  set_target_properties(primfuse_${library} PROPERTIES EXPORT_NAME ${library})
endforeach()
include("${CMAKE_CURRENT_LIST_DIR}/PrimfuseAddLibrary.cmake")
if(NOT PRIMFUSE_INSTALL)
  return()
endif()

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
set(package_folder lib/cmake/primfuse)
install(TARGETS primfuse EXPORT primfuseTargets RUNTIME_DEPENDENCY_SET needed RUNTIME DESTINATION bin)
install(TARGETS ${builder_layers} primfuse_rules_builder primfuse_compiler EXPORT primfuseBuilderTargets
        ARCHIVE DESTINATION lib/primfuse INCLUDES DESTINATION include include/primfuse)
foreach(targets IN ITEMS primfuseTargets primfuseBuilderTargets)
  export(EXPORT ${targets} NAMESPACE primfuse:: FILE "${PROJECT_BINARY_DIR}/${targets}.cmake")
  install(EXPORT ${targets} NAMESPACE primfuse:: DESTINATION ${package_folder})
endforeach()
install(DIRECTORY include/primfuse DESTINATION include)

# A wheel carries fmt and protobuf, and Halide is the package next door.
if(SKBUILD)
  install(RUNTIME_DEPENDENCY_SET needed PRE_INCLUDE_REGEXES "^lib(fmt|protobuf|absl|utf8_)" PRE_EXCLUDE_REGEXES "."
          LIBRARY DESTINATION lib)
  foreach(carried IN ITEMS fmt protobuf)
    install(FILES /usr/share/doc/lib${carried}-dev/copyright DESTINATION lib RENAME ${carried}.copyright OPTIONAL)
  endforeach()
  set_target_properties(primfuse PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../../halide/lib64")
  target_link_options(primfuse PRIVATE LINKER:--disable-new-dtags) # The path then also holds for what protobuf needs.
  set(packaged_halide "\${CMAKE_CURRENT_LIST_DIR}/../../../../halide/lib64/cmake/Halide")
  set(packaged_helpers "${packaged_halide}Helpers")
else()
  get_target_property(halide_library Halide::Halide LOCATION)
  cmake_path(GET halide_library PARENT_PATH halide_folder)
  set_target_properties(primfuse PROPERTIES INSTALL_RPATH "${halide_folder}")
  set(packaged_halide "${Halide_DIR}")
  set(packaged_helpers "${HalideHelpers_DIR}")
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/primfuseBuilder.cmake.in" "${PROJECT_BINARY_DIR}/primfuseBuilder.cmake"
               @ONLY)

foreach(file IN ITEMS primfuseConfig.cmake PrimfuseAddLibrary.cmake PrimfuseHost.cmake aarch64-linux-gnu.cmake
                      x86_64-w64-mingw32.cmake wasm32-wasi.cmake run_wasi.mjs host_builder/CMakeLists.txt)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${file}" "${PROJECT_BINARY_DIR}/${file}" COPYONLY)
  cmake_path(GET file PARENT_PATH subfolder)
  install(FILES "${CMAKE_CURRENT_LIST_DIR}/${file}" DESTINATION ${package_folder}/${subfolder})
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/primfuseConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/primfuseBuilder.cmake" "${PROJECT_BINARY_DIR}/primfuseConfigVersion.cmake"
        DESTINATION ${package_folder})
