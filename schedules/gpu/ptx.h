#pragma once

#include <span>
#include <string>
#include <string_view>

/// What Halide's back end cannot say in PTX, or says wrongly. It is mended in the text.
namespace primfuse::gpu::ptx {

/// Stands in the IR as a call of `name`. In `text`, the operands are param0, param1 and so on, `$0` is a
/// constant first operand, and `shared` is the block's shared memory. Since a call has just one result,
/// `result`, an instruction leaves its own in the registers word0 to word3, and take_word fetches them.
struct Instruction {
  std::string_view name, text;
};

inline constexpr Instruction take_word{"pf_take_word", "mov.b32 result, word$0;"};

/// Hides a word from LLVM, which would load some of its bytes a second time rather than extract them.
inline constexpr Instruction whole_word{"pf_whole_word", "mov.b32 result, param0;"};

/// Two f32, each rounded to a half, in one word. The first is its low half.
inline constexpr Instruction pair_of_f16{"pf_pair_of_f16", "cvt.rn.f16x2.f32 result, param1, param0;"};
inline constexpr Instruction pair_of_bf16{"pf_pair_of_bf16", "cvt.rn.bf16x2.f32 result, param1, param0;"};

/// The operands are four words of the rows, two of the columns, and four f32 sums.
inline constexpr Instruction multiply_f16{
    "pf_multiply_f16",
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {word0, word1, word2, word3}, "
    "{param0, param1, param2, param3}, {param4, param5}, {param6, param7, param8, param9};"};
inline constexpr Instruction multiply_bf16{
    "pf_multiply_bf16",
    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {word0, word1, word2, word3}, "
    "{param0, param1, param2, param3}, {param4, param5}, {param6, param7, param8, param9};"};

/// Likewise for bytes and i32 sums, by whether the rows and the columns are signed.
#define PF_MULTIPLY_BYTES(a, b)                                                                         \
  {"pf_multiply_" #a "_by_" #b, "mma.sync.aligned.m16n8k32.row.col.s32." #a "." #b                      \
                                ".s32 {word0, word1, word2, word3}, {param0, param1, param2, param3}, " \
                                "{param4, param5}, {param6, param7, param8, param9};"}
inline constexpr Instruction multiply_bytes[2][2] = {{PF_MULTIPLY_BYTES(u8, u8), PF_MULTIPLY_BYTES(u8, s8)},
                                                     {PF_MULTIPLY_BYTES(s8, u8), PF_MULTIPLY_BYTES(s8, s8)}};
#undef PF_MULTIPLY_BYTES

/// Four matrices of 8 x 8 halves, or of 8 x 16 bytes. Each thread of a warp names one row, by its byte in
/// shared memory.
inline constexpr Instruction load_matrices{
    "pf_load_matrices",
    "mov.u32 word0, shared; add.u32 param0, param0, word0; "
    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {word0, word1, word2, word3}, [param0];"};
inline constexpr Instruction load_matrices_transposed{
    "pf_load_matrices_transposed",
    "mov.u32 word0, shared; add.u32 param0, param0, word0; "
    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {word0, word1, word2, word3}, [param0];"};

/// The operands are the byte in shared memory, the global address, and how many bytes to read. Zeros fill the
/// rest.
inline constexpr Instruction start_copy_of_4{
    "pf_start_copy_of_4",
    "mov.u32 word0, shared; add.u32 param0, param0, word0; cvta.to.global.u64 param1, param1; "
    "cp.async.ca.shared.global [param0], [param1], 4, param2;"};
inline constexpr Instruction start_copy_of_8{
    "pf_start_copy_of_8",
    "mov.u32 word0, shared; add.u32 param0, param0, word0; cvta.to.global.u64 param1, param1; "
    "cp.async.ca.shared.global [param0], [param1], 8, param2;"};
inline constexpr Instruction start_copy_of_16{
    "pf_start_copy_of_16",
    "mov.u32 word0, shared; add.u32 param0, param0, word0; cvta.to.global.u64 param1, param1; "
    "cp.async.cg.shared.global [param0], [param1], 16, param2;"};
inline constexpr Instruction close_copies{"pf_close_copies", "cp.async.commit_group;"};
/// The operand is how many of the latest groups may still be on their way.
inline constexpr Instruction await_copies{"pf_await_copies", "cp.async.wait_group $0;"};

/// What the assembler may take for granted about an entry's blocks.
struct Blocks {
  int most_threads, shared_bytes;
};

/// Halide's PTX, made ready for the driver.
std::string finished(std::string_view code, std::span<const Blocks> entries);

}  // namespace primfuse::gpu::ptx
