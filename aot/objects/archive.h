#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "aot/named_file.h"
#include "machine/platforms.h"

namespace primfuse {

/// By its format and its processor, and in Mach-O by its system.
bool is_object_for(const Platform& platform, std::string_view object);

/// A static library with its symbol index, and with no dates or owners. Names have at most 15 characters.
/// Writing it here needs no `ar` for the target.
/// In Mach-O, all objects get the least version of the system that the first one has.
/// In ELF, the last object may have a tail, which becomes the archive's, and may end beyond the index's 4
/// GiB.
NamedFile make_archive(std::string name, const std::vector<NamedFile>& objects, const Platform& platform);

}  // namespace primfuse
