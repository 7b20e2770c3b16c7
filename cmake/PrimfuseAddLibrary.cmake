# primfuse_add_library(<name> MODEL <file> | GRAPH <file.cpp>...
#                      [DIMS <dim>=<size or low..high>...] [HINTS <dim>=<size>...]
#                      [CONSTS <input>=<file.npy>...] [OUTPUTS <output>...]
#                      [RULES <file.pf or file.cpp>...] [TARGET <target>] [SCHEDULE <schedule>]
#                      [TUNING <file>] [BENCHMARK])
#
# Compiles a model at build time. <name> is the library to link, its header <name>.h, and the prefix of its
# functions. docs/cmake.md has the details.

function(_primfuse_toolchain_target result)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(${result} x86-64 PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(${result} aarch64 PARENT_SCOPE)
  else()
    message(FATAL_ERROR "primfuse compiles for x86_64 and aarch64, "
                        "but CMAKE_SYSTEM_PROCESSOR is '${CMAKE_SYSTEM_PROCESSOR}'.")
  endif()
endfunction()

function(_primfuse_c_compiler_flags result)
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "primfuse_add_library needs a C compiler: add C to the project's LANGUAGES.")
  endif()
  separate_arguments(words UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND words "${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
  endif()
  if(CMAKE_SYSROOT)
    list(APPEND words "--sysroot=${CMAKE_SYSROOT}")
  endif()
  list(TRANSFORM words PREPEND "--cc-flag=")
  set(${result} --cc "${CMAKE_C_COMPILER}" ${words} PARENT_SCOPE)
endfunction()

# The primfuse command with the user's C++ sources, whose main is in `library`.
function(_primfuse_add_builder name library keyword)
  if(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "primfuse_add_library: ${keyword} runs C++ on the build machine, which a cross build "
                        "cannot compile. Write it as a .pf file.")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "primfuse_add_library: ${keyword} needs CXX among the project's LANGUAGES.")
  endif()
  if(NOT TARGET primfuse::builder)
    include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/primfuseBuilder.cmake")
  endif()
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
                                           CXX_SCAN_FOR_MODULES OFF)
endfunction()

function(primfuse_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BENCHMARK" "MODEL;TARGET;SCHEDULE;TUNING"
                        "GRAPH;DIMS;HINTS;CONSTS;OUTPUTS;RULES")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "primfuse_add_library(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT name MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
    message(FATAL_ERROR "primfuse_add_library(${name}): the name must be a C identifier.")
  endif()
  if((arg_MODEL AND arg_GRAPH) OR NOT (arg_MODEL OR arg_GRAPH))
    message(FATAL_ERROR "primfuse_add_library(${name}) needs either MODEL or GRAPH.")
  endif()
  if(arg_TARGET STREQUAL "cuda")
    message(FATAL_ERROR "primfuse_add_library(${name}): TARGET cuda gives PTX and no library to link.")
  endif()

  set(text_rules ${arg_RULES})
  list(FILTER text_rules INCLUDE REGEX "\\.[pP][fF]$")
  list(FILTER arg_RULES EXCLUDE REGEX "\\.[pP][fF]$")
  if(arg_GRAPH AND arg_RULES)
    message(FATAL_ERROR "primfuse_add_library(${name}): GRAPH calls C++ directly, so list ${arg_RULES} there.")
  endif()

  set(compiler ${name}_builder)
  if(arg_GRAPH)
    _primfuse_add_builder(${compiler} primfuse::builder GRAPH ${arg_GRAPH})
  elseif(arg_RULES)
    _primfuse_add_builder(${compiler} primfuse::rules_builder RULES ${arg_RULES})
  else()
    set(compiler primfuse::primfuse)
  endif()
  if(arg_MODEL)
    cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  endif()
  set(sources ${arg_MODEL})

  if(NOT arg_TARGET)
    _primfuse_toolchain_target(arg_TARGET)
  endif()
  _primfuse_c_compiler_flags(flags)
  list(APPEND flags --name ${name} --target ${arg_TARGET})
  if(arg_SCHEDULE)
    list(APPEND flags --schedule ${arg_SCHEDULE})
  endif()
  if(arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING NORMALIZE)
    list(APPEND flags "--tuning=${arg_TUNING}")
    list(APPEND sources "${arg_TUNING}")
  endif()
  list(TRANSFORM arg_DIMS PREPEND "--dim=")
  list(TRANSFORM arg_HINTS PREPEND "--hint=")
  list(TRANSFORM arg_OUTPUTS PREPEND "--output=")
  foreach(file IN LISTS text_rules)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND flags "--rules=${file}")
    list(APPEND sources "${file}")
  endforeach()
  foreach(constant IN LISTS arg_CONSTS)
    if(NOT constant MATCHES "^([^=]+)=(.+)$")
      message(FATAL_ERROR "primfuse_add_library(${name}): CONSTS needs INPUT=FILE.npy, but got ${constant}")
    endif()
    set(file "${CMAKE_MATCH_2}")
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND flags "--const=${CMAKE_MATCH_1}=${file}")
    list(APPEND sources "${file}")
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.primfuse")
  set(archive "${folder}/lib${name}.a")
  set(headers "${folder}/${name}.h" "${folder}/pf_runtime.h")
  set(benchmark_source "")
  if(arg_BENCHMARK)
    set(benchmark_source "${folder}/${name}_benchmark.cpp")
    list(APPEND flags "--benchmark-source=${benchmark_source}")
  endif()
  add_custom_command(
    OUTPUT "${archive}" ${headers} ${benchmark_source}
    COMMAND ${compiler} compile ${arg_MODEL} -o "${folder}" --depfile "${folder}/${name}.d" ${flags}
            ${arg_DIMS} ${arg_HINTS} ${arg_OUTPUTS}
    DEPENDS ${compiler} ${sources}
    DEPFILE "${folder}/${name}.d"
    COMMENT "Compiling ${name} with primfuse"
    VERBATIM)

  # With sources, an interface library is built before whatever links it.
  add_library(${name} INTERFACE "${archive}" ${headers})
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} INTERFACE "${archive}" m pthread)

  if(arg_BENCHMARK)
    if(NOT CMAKE_CXX_COMPILER_LOADED)
      message(FATAL_ERROR "primfuse_add_library: BENCHMARK needs CXX among the project's LANGUAGES.")
    endif()
    if(NOT TARGET benchmark::benchmark)
      find_package(benchmark REQUIRED)
    endif()
    add_executable(${name}_benchmark "${benchmark_source}")
    target_link_libraries(${name}_benchmark PRIVATE ${name} benchmark::benchmark)
  endif()
endfunction()
