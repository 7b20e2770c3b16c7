#pragma once

#include <string_view>

namespace primfuse {

/// The machines that a library runs on. The first three have Linux, and `host` is this CPU alone.
enum class Target {
  x86_64,
  aarch64,
  cuda,
  x86_64_windows,
  x86_64_macos,
  aarch64_macos,
  aarch64_ios,
  aarch64_android,
  wasm32,
  host
};

inline constexpr std::string_view target_names[] = {
    "x86-64",          "aarch64", "cuda", "x86-64-windows", "x86-64-macos", "aarch64-macos", "aarch64-ios",
    "aarch64-android", "wasm32",  "host"};

constexpr std::string_view to_text(Target target) { return target_names[static_cast<int>(target)]; }

/// The target for every CPU of this machine's architecture.
#if defined(__aarch64__)
inline constexpr Target portable_target = Target::aarch64;
#else
inline constexpr Target portable_target = Target::x86_64;
#endif

}  // namespace primfuse
