#include "aot/compile.h"

#include <fstream>

#include "aot/driver/benchmark_source.h"
#include "aot/hints.h"
#include "cli/commands/commands.h"
#include "cli/sources.h"
#include "runtime/instance.h"

namespace primfuse {
namespace {

std::string make_word(const std::filesystem::path& path) {
  std::string word;
  for (const char c : std::filesystem::absolute(path).string()) {
    if (c == ' ' || c == '#') word += '\\';
    if (c == '$') word += '$';
    word += c;
  }
  return word;
}

/// A rule in Make's syntax, with the library's first file as its target.
std::string depfile_text(const Library& library, const Paths& sources, const Request& request) {
  std::string text = make_word(request.output / library.files.front().name) + ":";
  for (const std::filesystem::path& source : sources) text += " \\\n  " + make_word(source);
  return text + "\n";
}

/// Other programs use the same extension.
bool is_our_weights_file(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::string start(sizeof pf_v2_weights_header::magic, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == PF_V2_WEIGHTS_MAGIC;
}

}  // namespace

void compile_model(const Program& program, const Request& request) {
  if (!request.benchmark_source.empty() && is_gpu(request.options.target))
    throw UsageError("--benchmark-source is for CPUs; time a GPU with `primfuse bench --target cuda`");
  if (!request.benchmark_source.empty() && request.options.external_weights)
    throw UsageError("--benchmark-source needs --weights embedded");
  Library library = compile(program, request.options);
  const auto add = [&](const std::filesystem::path& path, std::string text) {
    library.files.push_back({std::filesystem::absolute(path), std::move(text)});
  };
  if (!request.benchmark_source.empty()) {
    const DimValues dims = hint_for_each_dim(program.graph.free_dims(), program.graph.constraints().checks(),
                                             request.options.hints);
    add(request.benchmark_source, benchmark_source(library.interface, dims));
  }
  const Paths sources = sources_of(program, request);
  if (!request.depfile.empty()) add(request.depfile, depfile_text(library, sources, request));

  Paths destinations;
  for (const NamedFile& file : library.files) destinations.push_back(request.output / file.name);
  check_destinations(destinations, sources);
  const std::filesystem::path weights = request.output / (library.interface.name + ".weights");
  const bool is_stale =
      !request.options.external_weights && is_our_weights_file(weights) && !find_source(weights, sources);
  write_files(library.files, request.output, is_stale ? Paths{weights} : Paths{});
}

}  // namespace primfuse
