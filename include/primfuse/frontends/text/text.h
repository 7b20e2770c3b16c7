#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "frontends/program.h"

// The .pf text format, which docs/pf-format.md describes.

namespace primfuse {

/// The graph of the last func in `source`, with `rules` and the earlier funcs as its rules. `file` leads the
/// message of an Error, and `load` reads relative to its folder.
Program parse_text(std::string_view source, const std::filesystem::path& file, const Bindings& bindings = {},
                   const Rules& rules = standard_rules());

/// Adds every func of a file to `rules`, and gives the files that they load.
std::vector<std::filesystem::path> add_text_rules(std::string_view source, const std::filesystem::path& file,
                                                  Rules& rules);

struct PrintOptions {
  /// Where to write large constants as .npy, for a text that is saved there too. Otherwise they are elided.
  std::optional<std::filesystem::path> folder;
  /// The program's rules. Those written in .pf that the graph calls are printed ahead of it.
  const Rules* rules = nullptr;
};

/// Text that parse_text reads back as the same graph, less the nodes that no output needs.
std::string print_text(const Graph& graph, const PrintOptions& options = {});

}  // namespace primfuse
