#pragma once

#include <string_view>

namespace primfuse {

enum class ObjectFormat { elf, coff, mach_o, wasm };

/// The processor and system that run a library's C code. For a GPU, that is its host.
struct Platform {
  std::string_view architecture;  ///< As GCC and QEMU spell it.
  std::string_view system;
  ObjectFormat format;
  std::string_view halide_name;
  std::string_view compiler;   ///< The usual command that compiles C for it on Linux.
  std::string_view libraries;  ///< The flags that a program links with.
  std::string_view runner;     ///< The usual command that runs its programs on Linux, if there is one.

  bool operator==(const Platform&) const = default;
};

// clang-format off
inline constexpr Platform
  x86_linux   = {"x86_64",  "Linux",   ObjectFormat::elf,    "x86-64-linux",   "x86_64-linux-gnu-gcc",          "-lm -lpthread -ldl", "qemu-x86_64"},
  arm_linux   = {"aarch64", "Linux",   ObjectFormat::elf,    "arm-64-linux",   "aarch64-linux-gnu-gcc",         "-lm -lpthread -ldl", "qemu-aarch64"},
  arm_android = {"aarch64", "Android", ObjectFormat::elf,    "arm-64-android", "aarch64-linux-android21-clang", "-lm",                "qemu-aarch64"},
  x86_windows = {"x86_64",  "Windows", ObjectFormat::coff,   "x86-64-windows", "x86_64-w64-mingw32-gcc",        "",                   "wine"},
  x86_macos   = {"x86_64",  "macOS",   ObjectFormat::mach_o, "x86-64-osx",     "python-zig cc -target x86_64-macos.10.15"},
  arm_macos   = {"aarch64", "macOS",   ObjectFormat::mach_o, "arm-64-osx",     "python-zig cc -target aarch64-macos.11.0"},
  arm_ios     = {"aarch64", "iOS",     ObjectFormat::mach_o, "arm-64-ios",     "clang --target=arm64-apple-ios13"},
  wasm_wasi   = {"wasm32",  "WASI",    ObjectFormat::wasm,   "wasm-32-wasmrt", "clang --target=wasm32-wasi",    "-Wl,-z,stack-size=1048576,--stack-first",
                 "\"node $(primfuse --cmake-dir)/run_wasi.mjs\""};
// clang-format on

}  // namespace primfuse
