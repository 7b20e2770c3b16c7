#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "aot/named_file.h"

namespace primfuse {

/// The e_machine of a 64-bit little-endian ELF object, or EM_NONE for any other file.
int elf_machine(std::string_view object);

/// The symbols that such an object defines for others.
std::vector<std::string> defined_symbols(std::string_view object);

/// A static library with its symbol index, and with no dates or owners. Names have at most 15 characters.
/// Writing it here needs no `ar` for the target.
/// Only the last object may have a tail, which becomes the archive's, or end beyond the index's 4 GiB.
NamedFile make_archive(std::string name, const std::vector<NamedFile>& objects);

}  // namespace primfuse
