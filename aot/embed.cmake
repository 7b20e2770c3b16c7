# Writes OUTPUT, which defines the functions of embedded.h from RUNTIME_FILES, CODEGEN_FILES and
# HALIDE_VERSION.

set(entries "")
foreach(file IN LISTS RUNTIME_FILES)
  cmake_path(GET file FILENAME name)
  file(READ "${file}" text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

set(hashes "${HALIDE_VERSION}")
foreach(file IN LISTS CODEGEN_FILES)
  file(SHA256 "${file}" hash)
  string(APPEND hashes " ${hash}")
endforeach()
string(SHA256 build_id "${hashes}")

file(READ "${CMAKE_CURRENT_LIST_DIR}/run/harness_main.c" harness)

file(WRITE "${OUTPUT}" "#include \"aot/embedded.h\"

std::string_view primfuse::codegen_build_id() { return \"${build_id}\"; }

std::string_view primfuse::harness_source() { return R\"embedded(${harness})embedded\"; }

std::vector<primfuse::NamedFile> primfuse::runtime_sources() {
  return {
${entries}  };
}
")
