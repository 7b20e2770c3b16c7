# In a cross build, `target` builds the project in `source` with the build machine's own compilers, into
# `<current binary folder>/<target>.host`. `product` is relative to that. Further arguments go to its configuration.
function(_primfuse_build_for_host target source product)
  set(binary "${CMAKE_CURRENT_BINARY_DIR}/${target}.host")
  set(without_toolchain "${CMAKE_COMMAND}" -E env)
  foreach(variable IN ITEMS CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE)
    list(APPEND without_toolchain --unset=${variable})
  endforeach()
  # With several configurations, the product would lie in a folder of one of them.
  string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")
  add_custom_command(
    OUTPUT "${binary}/configured"
    COMMAND ${without_toolchain} "${CMAKE_COMMAND}" -S "${source}" -B "${binary}" -G "${generator}"
            "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" ${ARGN} ${PRIMFUSE_HOST_CMAKE_ARGS}
    COMMAND "${CMAKE_COMMAND}" -E touch "${binary}/configured"
    VERBATIM)
  add_custom_target(${target}
    COMMAND "${CMAKE_COMMAND}" --build "${binary}"
    DEPENDS "${binary}/configured"
    BYPRODUCTS "${binary}/${product}"
    COMMENT "Building ${target} for the host"
    VERBATIM)
endfunction()
