# A toolchain file for Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32. It needs CMake 3.31.
set(CMAKE_SYSTEM_NAME WASI)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_CXX_COMPILER_TARGET wasm32-wasi)
# Only a project that links C++ needs libc++-dev-wasm32 and libc++abi-dev-wasm32.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
# The default stack has 64 KiB, and would overflow into the data without a trap.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-z,stack-size=1048576,--stack-first)

find_program(NODE node)
if(NODE)
  set(CMAKE_CROSSCOMPILING_EMULATOR "${NODE}" "${CMAKE_CURRENT_LIST_DIR}/run_wasi.mjs")
endif()
