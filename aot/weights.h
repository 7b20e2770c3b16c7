#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/array.h"

namespace primfuse {

// A plan's constants lie in one read-only block, each at a multiple of 64 bytes.

std::string weights_symbol(std::string_view library);
/// Where each constant starts, and then where the block ends. Throws Error if it is too large to link.
Ints weight_offsets(const std::vector<Array>& constants);
std::string weights_block(const std::vector<Array>& constants);
/// Defines the symbol as the contents of `block_file`.
std::string weights_assembly(std::string_view library, std::string_view block_file);

}  // namespace primfuse
