#include "aot/objects/archive.h"

#include <ar.h>
#include <elf.h>

#include <cstring>

#include "aot/codegen.h"
#include "aot/workers/recipe.h"
#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "ir/error.h"

namespace primfuse {
namespace {

template <typename T>
T read_at(std::string_view bytes, size_t offset) {
  invariant(offset <= bytes.size() && sizeof(T) <= bytes.size() - offset, "an object file is cut short");
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string big_endian(size_t value) {
  invariant(value <= UINT32_MAX, "an archive is too large for its index");
  return {static_cast<char>(value >> 24U), static_cast<char>(value >> 16U), static_cast<char>(value >> 8U),
          static_cast<char>(value)};
}

/// Members start at even offsets.
size_t member_bytes(size_t contents) { return sizeof(ar_hdr) + contents + contents % 2; }

void append_member(NamedFile& archive, const NamedFile& member) {
  invariant(member.name.size() < sizeof(ar_hdr::ar_name), "the name of an archive's member is too long");
  invariant(archive.tail.empty(), "only the last member of an archive has a tail");
  const std::string header =
      fmt::format("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}" ARFMAG, member.name + "/", 0, 0, 0, 644, member.size());
  invariant(header.size() == sizeof(ar_hdr), "a member is too large for an archive");
  archive.contents.append(header).append(member.contents);
  archive.tail = member.tail;
  if (member.size() % 2 == 0) return;
  invariant(member.tail.empty(), "a member with a tail has an even size");
  archive.contents += '\n';
}

/// Those that an ELF object defines for others.
std::vector<std::string> defined_symbols(std::string_view object) {
  const auto header = read_at<Elf64_Ehdr>(object, 0);
  const auto section = [&](size_t i) {
    return read_at<Elf64_Shdr>(object, header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  std::vector<std::string> symbols;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::string_view names = object.substr(section(table.sh_link).sh_offset);
    for (size_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto symbol = read_at<Elf64_Sym>(object, table.sh_offset + offset);
      if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || symbol.st_shndx == SHN_UNDEF) continue;
      const std::string_view name = names.substr(symbol.st_name);
      symbols.emplace_back(name.substr(0, name.find('\0')));
    }
  }
  return symbols;
}

/// The number of symbols, the offset of each one's member, and then their names.
std::string symbol_index(const std::vector<NamedFile>& objects) {
  std::string names;
  std::vector<size_t> offsets;
  size_t offset = 0;
  for (const NamedFile& object : objects) {
    for (const std::string& symbol : defined_symbols(object.contents)) {
      names.append(symbol).push_back('\0');
      offsets.push_back(offset);
    }
    offset += member_bytes(object.size());
  }
  const size_t first_object = SARMAG + member_bytes(4 * (1 + offsets.size()) + names.size());
  std::string index = big_endian(offsets.size());
  for (const size_t relative : offsets) index += big_endian(first_object + relative);
  return index + names;
}

/// What a Mach-O object says of its system.
struct AppleSystem {
  std::string_view name;
  size_t least_version_at = 0;
};

AppleSystem apple_system(std::string_view object) {
  constexpr uint32_t old_macos = 0x24, old_ios = 0x25, build_version = 0x32;
  const auto word = [&](size_t at) { return read_at<uint32_t>(object, at); };
  for (size_t at = 32, left = word(16); left > 0; --left, at += word(at + 4)) {
    if (word(at) == old_macos || word(at) == old_ios) return {word(at) == old_ios ? "iOS" : "macOS", at + 8};
    if (word(at) == build_version)
      return {word(at + 8) == 1 ? "macOS" : word(at + 8) == 2 ? "iOS" : "", at + 12};
  }
  return {};
}

/// Halide marks its objects with a recent version, though they need nothing of it. A linker would warn.
std::string with_least_version_of(std::string_view model, std::string object) {
  if (const size_t at = apple_system(object).least_version_at)
    object.replace(at, sizeof(uint32_t),
                   model.substr(apple_system(model).least_version_at, sizeof(uint32_t)));
  return object;
}

/// LLVM's writer knows every format, but it reads each object whole from a file.
std::string archive_by_llvm(const std::vector<NamedFile>& objects, const Platform& platform) {
  const TemporaryFolder folder;
  std::vector<std::string> files;
  for (const NamedFile& object : objects) {
    files.push_back(folder / fmt::format("{}_{}", files.size(), object.name));
    if (platform.format == ObjectFormat::mach_o)
      write_file(files.back(), with_least_version_of(objects.front().contents, object.contents));
    else
      write_file(files.back(), object.contents);
  }
  const Recipe recipe{"", [&](const auto& file) { emit_archive(files, platform, file); }};
  Product archive = std::move(make_all({recipe}, Cache("")).front());
  require_success(archive.outcome, "the worker that wrote the archive");
  return std::move(archive.contents);
}

}  // namespace

bool is_object_for(const Platform& platform, std::string_view object) {
  using namespace std::string_view_literals;
  const bool is_arm = platform.architecture == "aarch64";
  switch (platform.format) {
    case ObjectFormat::elf:
      return object.size() >= sizeof(Elf64_Ehdr) &&
             object.starts_with(ELFMAG "\2\1") &&  // 64 bits, little-endian
             read_at<Elf64_Ehdr>(object, 0).e_machine == (is_arm ? EM_AARCH64 : EM_X86_64);
    case ObjectFormat::coff: return object.starts_with("\x64\x86");
    case ObjectFormat::mach_o:
      return object.starts_with(is_arm ? "\xcf\xfa\xed\xfe\x0c" : "\xcf\xfa\xed\xfe\x07") &&
             apple_system(object).name == platform.system;
    case ObjectFormat::wasm: break;
  }
  return object.starts_with("\0asm"sv);
}

NamedFile make_archive(std::string name, const std::vector<NamedFile>& objects, const Platform& platform) {
  if (platform.format != ObjectFormat::elf) return {std::move(name), archive_by_llvm(objects, platform)};
  NamedFile archive = {std::move(name), ARMAG};
  append_member(archive, {"", symbol_index(objects)});
  for (const NamedFile& object : objects) append_member(archive, object);
  return archive;
}

}  // namespace primfuse
