#include "schedules/gpu/ptx.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

namespace primfuse::gpu::ptx {
namespace {

constexpr Instruction instructions[] = {take_word,
                                        whole_word,
                                        pair_of_f16,
                                        pair_of_bf16,
                                        multiply_f16,
                                        multiply_bf16,
                                        multiply_bytes[0][0],
                                        multiply_bytes[0][1],
                                        multiply_bytes[1][0],
                                        multiply_bytes[1][1],
                                        load_matrices,
                                        load_matrices_transposed,
                                        start_copy_of_4,
                                        start_copy_of_8,
                                        start_copy_of_16,
                                        close_copies,
                                        await_copies};

/// Replaces each stretch that starts with `opening` and ends with the next `closing`.
template <typename Rewrite>
void rewrite_each(std::string& text, std::string_view opening, std::string_view closing, Rewrite rewrite) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, done)) {
    const size_t end = text.find(closing, at + opening.size()) + closing.size();
    result.append(text, done, at - done).append(rewrite(text.substr(at, end - at)));
    done = end;
  }
  text = result.append(text, done);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  rewrite_each(text, from, "", [&](const std::string& /*found*/) { return to; });
}

const Instruction* instruction_named_in(const std::string& text) {
  const auto is_named = [&](const Instruction& instruction) {
    const size_t at = text.find(instruction.name);
    return at != std::string::npos && text[at + instruction.name.size()] != '_';
  };
  const auto* found = std::ranges::find_if(instructions, is_named);
  return found != std::end(instructions) ? found : nullptr;
}

/// LLVM writes a call as a block that stores the parameters, calls, and loads the result.
std::string inlined(const std::string& call) {
  const Instruction* instruction = instruction_named_in(call);
  if (!instruction) return call;
  static const std::regex parameter(R"(st\.param(\.\w+)\s+\[(param\d+)\], ([^;]+);)");
  static const std::regex result(R"(ld\.param\.b32\s+(\S+), \[retval0)");
  std::string block = "{\n";
  std::string text(instruction->text);
  for (std::sregex_iterator next(call.begin(), call.end(), parameter), end; next != end; ++next) {
    block += next->format("\t.reg $1 $2; mov$1 $2, $3;\n");
    replace_all(text, "$0", next->str(3));
  }
  block += "\t.reg .b32 result; " + text + "\n";
  if (std::smatch loaded; text.find("result") != std::string::npos && std::regex_search(call, loaded, result))
    block += loaded.format("\tmov.b32 $1, result;\n");
  return block + "\t} //";
}

}  // namespace

std::string finished(std::string_view code, std::span<const Blocks> entries) {
  std::string text(code);
  // Halide addresses shared memory from 0, where newer GPUs keep data of their own.
  replace_all(text, ".address_size 64", ".address_size 64\n\n.extern .shared .align 128 .b8 shared[];");
  rewrite_each(text, ".shared.", "[",
               [](std::string access) { return access.insert(access.size() - 1, "shared"); });

  rewrite_each(text, "{ // callseq", "} // callseq", inlined);
  rewrite_each(text, ".extern .func", ";", [](const std::string& declaration) {
    return instruction_named_in(declaration) ? "" : declaration;
  });

  for (size_t entry = 0; entry < entries.size(); ++entry) {
    const size_t body = text.find("\n{", text.find(fmt::format(".entry entry{}(", entry)));
    // runtime/gpu_instance.c takes the second line out of its comment, on GPUs that have those instructions.
    text.insert(body + 2,
                "\n\t.reg .b32 word<4>;\n\t//griddepcontrol.wait; griddepcontrol.launch_dependents;");
    // Left to itself, the assembler spills a tile's registers to make room for more blocks.
    constexpr int tile_bytes = 16 * 1024;
    if (entries[entry].shared_bytes > tile_bytes) text.insert(body, "\n.minnctapersm 1");
    text.insert(body, fmt::format("\n.maxntid {}  // with {} bytes of shared memory",
                                  entries[entry].most_threads, entries[entry].shared_bytes));
  }
  return text;
}

}  // namespace primfuse::gpu::ptx
