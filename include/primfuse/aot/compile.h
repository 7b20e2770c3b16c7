#pragma once

#include <filesystem>

#include "aot/interface.h"
#include "aot/named_file.h"
#include "aot/options.h"
#include "frontends/program.h"

namespace primfuse {

struct Library {
  Interface interface;
  /// libNAME.a, then NAME.h and pf_runtime.h, and any NAME.weights.
  std::vector<NamedFile> files;
};

/// Compiles a graph of primitives. The same graph, options and C compiler give the same bytes.
/// Throws Error, UsageError or InternalError, by whose fault it is.
Library compile(const Graph& primitives, const CompileOptions& options = {});
/// Decomposes the program first.
Library compile(const Program& program, const CompileOptions& options = {});

/// With its parents. Throws Error if that fails.
void make_folder(const std::filesystem::path& folder);
/// Makes the folder if need be, and then replaces all the files and removes those that are `obsolete`, or
/// does nothing. That holds even if this process is killed.
void write_files(const std::vector<NamedFile>& files, const std::filesystem::path& folder,
                 const std::vector<std::filesystem::path>& obsolete = {});

}  // namespace primfuse
