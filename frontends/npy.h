#pragma once

#include <filesystem>

#include "ir/array.h"

namespace primfuse {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order.
/// Throws Error, led by the path, for anything else.
Array read_npy(const std::filesystem::path& path);

/// NumPy has no bf16, so it is written as f32.
void write_npy(const std::filesystem::path& path, const Array& array);

}  // namespace primfuse
