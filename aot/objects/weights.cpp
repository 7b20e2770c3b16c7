#include "aot/objects/weights.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>

#include "ir/error.h"
#include "machine/target.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

constexpr int64_t mebibyte = int64_t{1024} * 1024;
/// SHF_X86_64_LARGE, which <elf.h> lacks.
constexpr uint64_t large_section = 0x10000000;

/// The section for a block of up to `max_bytes`.
struct Placement {
  std::string_view section;
  uint64_t flags;
  int64_t max_bytes;
};

constexpr Placement ordinary = {".rodata", SHF_ALLOC, max_ordinary_weights};
/// Linkers put a large section beyond all the others. It is not for every size: glibc, linked statically,
/// writes just past the last section. The limit is the archive's, which gives a member's size in ten digits.
constexpr Placement far_on_x86 = {".lrodata", SHF_ALLOC | large_section, 9500 * mebibyte};
/// AArch64 has no large sections. Read-only data lies between the code and its unwind tables, which reach
/// 2 GiB. Writable data lies only between the code and .bss, and that reach is 4 GiB.
constexpr Placement far_on_aarch64 = {".ldata", SHF_ALLOC | SHF_WRITE, 3900 * mebibyte};

void require_room(int64_t bytes, int64_t most, Target target) {
  if (bytes <= most) return;
  fail("a library for {} holds at most {} MiB of weights, but the model has {} MiB; use --weights external",
       target == Target::host ? portable_target : target, most / mebibyte, (bytes - 1) / mebibyte + 1);
}

Placement place(int64_t bytes, Target target, int64_t max_ordinary) {
  const bool is_arm = describe(target).target == Target::aarch64;
  const Placement placement = bytes <= max_ordinary ? ordinary : is_arm ? far_on_aarch64 : far_on_x86;
  require_room(bytes, placement.max_bytes, target);
  return placement;
}

int64_t aligned(int64_t bytes) { return (bytes + PF_V2_ALIGNMENT - 1) / PF_V2_ALIGNMENT * PF_V2_ALIGNMENT; }

enum SectionIndex {
  names_section = 1,
  symbol_section,
  pointer_section,
  relocation_section,
  block_section,
  stack_section,
  section_count
};
enum SymbolIndex { block_symbol = 1, pointer_symbol, symbol_count };

/// How the object starts. The names of its sections and symbols follow, and then the block.
struct ObjectHead {
  Elf64_Ehdr header;
  Elf64_Shdr sections[section_count];
  Elf64_Sym symbols[symbol_count];
  Elf64_Rela relocation;
  Elf64_Addr pointer;
};
static_assert(std::has_unique_object_representations_v<ObjectHead>, "padding would make the bytes vary");

Elf64_Ehdr elf_header(Target target) {
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
          .e_type = ET_REL,
          .e_machine =
              static_cast<Elf64_Half>(describe(target).target == Target::aarch64 ? EM_AARCH64 : EM_X86_64),
          .e_version = EV_CURRENT,
          .e_shoff = offsetof(ObjectHead, sections),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = section_count,
          .e_shstrndx = names_section};
}

/// All of the object that comes before the block. An assembler would copy the block twice over.
std::string object_head(const std::string& symbol, int64_t block_bytes, const Placement& placement,
                        Target target) {
  std::string names(1, '\0');
  const auto name = [&](std::string_view text) {
    const auto offset = static_cast<Elf64_Word>(names.size());
    names.append(text).push_back('\0');
    return offset;
  };

  ObjectHead head = {.header = elf_header(target)};
  head.symbols[block_symbol] = {.st_name = name(symbol + "_block"),
                                .st_info = ELF64_ST_INFO(STB_LOCAL, STT_OBJECT),
                                .st_shndx = block_section,
                                .st_size = static_cast<Elf64_Xword>(block_bytes)};
  head.symbols[pointer_symbol] = {.st_name = name(symbol),
                                  .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                                  .st_other = STV_HIDDEN,
                                  .st_shndx = pointer_section,
                                  .st_size = sizeof head.pointer};
  head.relocation.r_info =
      ELF64_R_INFO(block_symbol, describe(target).target == Target::aarch64 ? R_AARCH64_ABS64 : R_X86_64_64);

  head.sections[symbol_section] = {.sh_name = name(".symtab"),
                                   .sh_type = SHT_SYMTAB,
                                   .sh_offset = offsetof(ObjectHead, symbols),
                                   .sh_size = sizeof head.symbols,
                                   .sh_link = names_section,
                                   .sh_info = pointer_symbol,  // The first that is not local.
                                   .sh_addralign = alignof(Elf64_Sym),
                                   .sh_entsize = sizeof(Elf64_Sym)};
  head.sections[pointer_section] = {.sh_name = name(".data.rel.ro"),
                                    .sh_type = SHT_PROGBITS,
                                    .sh_flags = SHF_ALLOC | SHF_WRITE,
                                    .sh_offset = offsetof(ObjectHead, pointer),
                                    .sh_size = sizeof head.pointer,
                                    .sh_addralign = alignof(Elf64_Addr)};
  head.sections[relocation_section] = {.sh_name = name(".rela.data.rel.ro"),
                                       .sh_type = SHT_RELA,
                                       .sh_flags = SHF_INFO_LINK,
                                       .sh_offset = offsetof(ObjectHead, relocation),
                                       .sh_size = sizeof head.relocation,
                                       .sh_link = symbol_section,
                                       .sh_info = pointer_section,
                                       .sh_addralign = alignof(Elf64_Rela),
                                       .sh_entsize = sizeof(Elf64_Rela)};
  head.sections[block_section] = {.sh_name = name(placement.section),
                                  .sh_type = SHT_PROGBITS,
                                  .sh_flags = placement.flags,
                                  .sh_size = static_cast<Elf64_Xword>(block_bytes),
                                  .sh_addralign = PF_V2_ALIGNMENT};
  // Without this one, the program's stack would become executable.
  head.sections[stack_section] = {.sh_name = name(".note.GNU-stack"), .sh_type = SHT_PROGBITS};
  head.sections[names_section] = {
      .sh_name = name(".strtab"), .sh_type = SHT_STRTAB, .sh_offset = sizeof head, .sh_size = names.size()};
  head.sections[block_section].sh_offset = aligned(sizeof head + names.size());

  std::string bytes = std::string(reinterpret_cast<const char*>(&head), sizeof head) + names;
  bytes.resize(head.sections[block_section].sh_offset);
  return bytes;
}

}  // namespace

std::string weights_symbol(std::string_view library) { return fmt::format("{}_weights", library); }

Ints weight_offsets(const std::vector<Array>& constants) {
  Ints offsets = {0};
  for (const Array& constant : constants) {
    // An empty constant still has room for an element 0.
    offsets.push_back(offsets.back() + aligned(std::max<int64_t>(constant.bytes().size(), 1)));
  }
  return offsets;
}

std::vector<Array> weights_block(const std::vector<Array>& constants) {
  const Ints offsets = weight_offsets(constants);
  std::vector<Array> parts;
  for (size_t i = 0; i < constants.size(); ++i) {
    parts.push_back(constants[i]);
    const int64_t gap = offsets[i + 1] - offsets[i] - std::ssize(constants[i].bytes());
    if (gap > 0) parts.emplace_back(DType::u8, Ints{gap});
  }
  return parts;
}

std::string weights_source(std::string_view library, const std::vector<Array>& constants, Target target,
                           std::string_view file) {
  constexpr std::string_view source = R"(#include "driver_abi.h"
__asm__("{section}\n.p2align 6\n{symbol}_block:\n.incbin \"{file}\"\n{end}");
extern PF_V2_HIDDEN char block[] __asm__("{symbol}_block");
PF_V2_HIDDEN char *const {symbol} = block;
)";
  const int64_t bytes = weight_offsets(constants).back();
  const ObjectFormat format = describe(target).platform.format;
  // Node and browsers refuse a module of over 1 GiB.
  require_room(bytes, format == ObjectFormat::wasm ? 1000 * mebibyte : max_ordinary_weights, target);
  const std::string symbol = weights_symbol(library);
  const std::string section = format == ObjectFormat::coff ? R"(.section .rdata,\"dr\")"
                              : format == ObjectFormat::mach_o
                                  ? ".const"
                                  : fmt::format(R"(.section .rodata.{}_block,\"\",@)", symbol);
  return fmt::format(
      source, fmt::arg("section", section), fmt::arg("symbol", symbol), fmt::arg("file", file),
      fmt::arg("end",
               format == ObjectFormat::wasm ? fmt::format(".size {}_block, {}", symbol, bytes) : ".text"));
}

NamedFile weights_object(std::string_view library, const std::vector<Array>& constants, Target target,
                         int64_t max_ordinary) {
  const int64_t bytes = weight_offsets(constants).back();
  return {"weights.o",
          object_head(weights_symbol(library), bytes, place(bytes, target, max_ordinary), target),
          weights_block(constants)};
}

}  // namespace primfuse
