#include "aot/compile.h"

#include "aot/benchmark_source.h"
#include "aot/kernel_files.h"
#include "cli/commands.h"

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
std::string depfile_text(const Library& library, const Program& program, const Request& request) {
  std::vector<std::filesystem::path> sources = program.dependencies;
  if (!request.model.empty()) sources.push_back(request.model);
  if (!request.tuning.empty()) sources.push_back(request.tuning);
  for (const auto& [name, file] : request.constants) sources.push_back(file);

  std::string text = make_word(request.output / library.files.front().name) + ":";
  for (const std::filesystem::path& source : sources) text += " \\\n  " + make_word(source);
  return text + "\n";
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
    const DimValues dims = hint_for_each_dim(program.graph.free_dims(), request.options.hints);
    add(request.benchmark_source, benchmark_source(library.interface, dims));
  }
  if (!request.depfile.empty()) add(request.depfile, depfile_text(library, program, request));
  write_files(library.files, request.output);
}

}  // namespace primfuse
