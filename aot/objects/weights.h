#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "aot/named_file.h"
#include "machine/target_machine.h"

namespace primfuse {

// A plan's constants lie in one block, each at a multiple of 64 bytes. Code finds the block through a
// pointer, since it may lie further away than an instruction reaches.

/// Up to this size the block is ordinary read-only data. That lies amid what 32-bit offsets must span, and
/// the rest of the program needs room too.
inline constexpr int64_t max_ordinary_weights = int64_t{1900} * 1024 * 1024;

/// Names a hidden `char *const` that points to the block.
std::string weights_symbol(std::string_view library);
/// Where each constant starts, and then where the block ends.
Ints weight_offsets(const std::vector<Array>& constants);
/// The constants, and the gaps between them.
std::vector<Array> weights_block(const std::vector<Array>& constants);
/// For the other formats than ELF: C that defines the symbol, and takes the block from `file`.
/// Throws Error if the block is too large to link.
std::string weights_source(std::string_view library, const std::vector<Array>& constants, Target target,
                           std::string_view file);
/// An ELF object for the target that defines the symbol. Its tail is the block.
/// Throws Error if the block is too large to link.
NamedFile weights_object(std::string_view library, const std::vector<Array>& constants, Target target,
                         int64_t max_ordinary = max_ordinary_weights);

}  // namespace primfuse
