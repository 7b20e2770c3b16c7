# Each part of the compiler is a library, which may use only those that it links.
#
#   primfuse_layer(passes FOLDERS rewrites fusion USES primfuse_ir)
#
# FOLDERS takes every .cpp file of those folders, and SOURCES names single files.

# Most of a file's time goes to the templates of its headers. So the files of one folder compile as one unit, which
# takes a third of the time. Their anonymous namespaces are then one, and two files cannot both define a name.
option(PRIMFUSE_UNITY_BUILD "Compile the files of a folder together" ON)

function(primfuse_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PRIMFUSE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

function(primfuse_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "PRECOMPILED" "FOLDERS;SOURCES;USES;PRIVATE")
  if(NOT layer_PRECOMPILED)
    set(layer_PRECOMPILED core)
  endif()
  foreach(folder IN LISTS layer_FOLDERS)
    file(GLOB files CONFIGURE_DEPENDS "${folder}/*.cpp")
    list(APPEND layer_SOURCES ${files})
  endforeach()
  add_library(primfuse_${name} STATIC ${layer_SOURCES})
  target_link_libraries(primfuse_${name} PUBLIC primfuse_headers ${layer_USES} PRIVATE ${layer_PRIVATE})
  primfuse_compile_by_folder(primfuse_${name})
  primfuse_use_precompiled(primfuse_${name} ${layer_PRECOMPILED})
endfunction()
