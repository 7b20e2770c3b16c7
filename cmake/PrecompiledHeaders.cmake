# Every file parses the same headers, so the targets share three precompiled ones.

option(PRIMFUSE_PRECOMPILE_HEADERS "Precompile the common headers" ${PROJECT_IS_TOP_LEVEL})

# Makes a precompiled header for targets that are compiled with these options and libraries.
function(primfuse_add_precompiled name)
  if(NOT PRIMFUSE_PRECOMPILE_HEADERS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;USES")
  set(source "${PROJECT_BINARY_DIR}/precompiled.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(precompiled_${name} OBJECT "${source}")
  target_compile_options(precompiled_${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(precompiled_${name} PRIVATE primfuse_headers ${arg_USES})
  target_precompile_headers(precompiled_${name} PRIVATE
    <algorithm> <cmath> <filesystem> <numeric> <set> <ir/graph.h> ${arg_HEADERS})
endfunction()

function(primfuse_use_precompiled target name)
  if(PRIMFUSE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM precompiled_${name})
  endif()
endfunction()
