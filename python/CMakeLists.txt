# The Python package. A build has it in build/python, beside links to the sources and to the command.

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(Python_EXECUTABLE "${Python3_EXECUTABLE}") # The name under which nanobind looks for it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
primfuse_find_wheel(nanobind_wheel nanobind)
find_package(nanobind CONFIG REQUIRED PATHS "${nanobind_wheel}/cmake" NO_DEFAULT_PATH)

set(package "${CMAKE_CURRENT_BINARY_DIR}/primfuse")
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE native/library.cpp native/module.cpp native/trace.cpp)
target_link_libraries(_native PRIVATE primfuse_text ${CMAKE_DL_LIBS})
# Keeps our libraries' symbols apart from those of other modules.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
primfuse_compile_by_folder(_native)

file(GLOB_RECURSE rule_sources "${PROJECT_SOURCE_DIR}/include/primfuse/decomp/*.h" "${PROJECT_SOURCE_DIR}/decomp/*.cpp")
add_custom_command(OUTPUT "${package}/ops.py"
  COMMAND Python::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/write_ops.py" $<TARGET_FILE:primfuse> "${package}/ops.py"
          ${rule_sources}
  DEPENDS primfuse write_ops.py ${rule_sources} COMMENT "Writing ops.py" VERBATIM)
add_custom_target(primfuse_python ALL DEPENDS _native "${package}/ops.py")

file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS primfuse/*.py primfuse/*.pyi primfuse/py.typed)
foreach(file IN LISTS modules ITEMS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION .)
  install(FILES "${package}/ops.py" DESTINATION .)
endif()
