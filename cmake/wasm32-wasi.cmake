# A toolchain file for Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32. It needs CMake 3.31.
set(CMAKE_SYSTEM_NAME WASI)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)

find_program(NODE node)
if(NODE)
  set(CMAKE_CROSSCOMPILING_EMULATOR "${NODE}" "${CMAKE_CURRENT_LIST_DIR}/run_wasi.mjs")
endif()
