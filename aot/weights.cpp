#include "aot/weights.h"

#include <algorithm>

#include "ir/error.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

constexpr int64_t mebibyte = int64_t{1024} * 1024;
/// Code reaches data across the block by 32-bit offsets, and the rest of the program needs room too.
constexpr int64_t max_block_bytes = 1900 * mebibyte;

constexpr std::string_view assembly_template = R"(  .section .rodata.{symbol}, "a"
  .balign {alignment}
  .globl {symbol}
  .hidden {symbol}
  .type {symbol}, %object
{symbol}:
  .incbin "{file}"
  .size {symbol}, . - {symbol}
  .section .note.GNU-stack, "", %progbits
)";

}  // namespace

std::string weights_symbol(std::string_view library) { return fmt::format("{}_weights", library); }

Ints weight_offsets(const std::vector<Array>& constants) {
  Ints offsets = {0};
  for (const Array& constant : constants) {
    // An empty constant still has room for an element 0.
    const int64_t lines = (std::max<int64_t>(constant.bytes().size(), 1) - 1) / PF_V1_ALIGNMENT + 1;
    offsets.push_back(offsets.back() + lines * PF_V1_ALIGNMENT);
  }
  if (offsets.back() > max_block_bytes) {
    fail("a library holds at most {} MiB of weights, but the model has {} MiB", max_block_bytes / mebibyte,
         offsets.back() / mebibyte);
  }
  return offsets;
}

std::string weights_block(const std::vector<Array>& constants) {
  const Ints offsets = weight_offsets(constants);
  std::string block(offsets.back(), '\0');
  for (size_t i = 0; i < constants.size(); ++i) {
    std::ranges::copy(constants[i].bytes(), reinterpret_cast<std::byte*>(block.data()) + offsets[i]);
  }
  return block;
}

std::string weights_assembly(std::string_view library, std::string_view block_file) {
  return fmt::format(assembly_template, fmt::arg("symbol", weights_symbol(library)),
                     fmt::arg("alignment", int{PF_V1_ALIGNMENT}), fmt::arg("file", block_file));
}

}  // namespace primfuse
