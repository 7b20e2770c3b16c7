#include "aot/objects/c_objects.h"

#include <cstdlib>

#include "aot/compile.h"
#include "aot/driver/driver.h"
#include "aot/driver/reflection.h"
#include "aot/embedded.h"
#include "aot/objects/archive.h"
#include "aot/objects/weights.h"
#include "aot/workers/recipe.h"
#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"

namespace primfuse {
namespace {

/// Compiles files in a folder that holds the runtime's sources. It works there under relative names, so
/// that no object mentions the folder.
class CCompiler {
 public:
  CCompiler(const Command& command, Target target) : command_(command), platform_(describe(target).platform) {
    const Outcome version = run_command(concatenated(command, {"--version"}));
    if (!version.ok()) {
      throw UsageError(fmt::format("a C compiler is needed, and --cc names it, but `{} --version` {}",
                                   joined(command, " "), version));
    }
    const Outcome machine = run_command(concatenated(command, {"-dumpmachine"}));
    if (!machine.ok() || machine.output.empty()) {
      throw UsageError(fmt::format("--cc must name a GCC or Clang, but `{} -dumpmachine` names no machine",
                                   joined(command, " ")));
    }
    identity_ = fmt::format("{}\n{}{}", joined(command, "\n"), version.output, machine.output);
    if (command_[0].find('/') != std::string::npos) command_[0] = std::filesystem::absolute(command_[0]);
    for (const NamedFile& source : runtime_sources()) {
      add(source);
      identity_ += digest(source.contents);
    }
  }

  void add(const NamedFile& file) const { write_file(folder_ / file.name, file.contents); }
  const std::filesystem::path& folder() const { return folder_.path(); }

  /// The object of a file that was added. `key` holds what decides it, apart from the runtime's sources.
  Recipe recipe(const std::string& source, std::string_view optimization, std::string_view key) const {
    // The C library's checked functions and the stack protector would add imports that not every libc has.
    Command flags = {"-std=c99",
                     std::string(optimization),
                     "-g0",
                     "-fno-lto",
                     "-fno-stack-protector",
                     "-U_FORTIFY_SOURCE",
                     "-c",
                     source};
    // Without _CRTIMP, an object links with a static C library as with a DLL. WASI has no other model for
    // errno.
    flags.emplace_back(platform_.format == ObjectFormat::coff   ? "-D_CRTIMP="
                       : platform_.format == ObjectFormat::wasm ? "-ftls-model=local-exec"
                                                                : "-fPIC");
    const auto write = [this, flags](const std::filesystem::path& object) {
      std::filesystem::current_path(folder_.path());
      setenv("LC_ALL", "C", 1);  // A full disk is recognized by the compiler's words.
      exec(concatenated(concatenated(command_, flags), {"-o", object}));
    };
    return {fmt::format("{}\n{}\n{}", identity_, joined(flags, " "), key), write};
  }

  void check_architecture(std::string_view object) const {
    if (is_object_for(platform_, object)) return;
    throw UsageError(fmt::format(
        "the target needs objects for {} {}, but {} makes others; name a compiler for it, as in --cc '{}'",
        platform_.architecture, platform_.system, joined(command_, " "), platform_.compiler));
  }

 private:
  Command command_;
  Platform platform_;
  std::string identity_;
  TemporaryFolder folder_;
};

std::vector<NamedFile> runtime_objects(const CCompiler& compiler, Target target) {
  std::vector<NamedFile> objects;
  std::vector<Recipe> recipes;
  for (const NamedFile& source : runtime_sources()) {
    if (!source.name.ends_with(".c") || (source.name.starts_with("gpu") && !is_gpu(target))) continue;
    // A member's name has at most 15 characters.
    objects.push_back({fmt::format("pf_{:.10}.o", std::filesystem::path(source.name).stem().string())});
    recipes.push_back(compiler.recipe(source.name, "-O2", ""));
  }
  std::vector<Product> products = make_all(recipes, Cache::from_environment());
  for (size_t i = 0; i < products.size(); ++i) {
    require_undisturbed(products[i].outcome, "the C compiler");
    if (!products[i].outcome.ok()) {
      throw UsageError(fmt::format(
          "--cc must name a GCC or Clang that has the C library's headers, but it {}", products[i].outcome));
    }
    compiler.check_architecture(products[i].contents);
    objects[i].contents = std::move(products[i].contents);
  }
  return objects;
}

/// The sources are named without their extension.
std::vector<NamedFile> generated_objects(const CCompiler& compiler, std::vector<NamedFile> files) {
  std::vector<Recipe> recipes;
  for (const NamedFile& source : files) {
    compiler.add({source.name + ".c", source.contents});
    recipes.push_back(compiler.recipe(source.name + ".c", "-O1", source.contents));
  }
  std::vector<Product> products = make_all(recipes, Cache::from_environment());
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] = {files[i].name + ".o", std::move(products[i].contents)};
    require_success(products[i].outcome, fmt::format("making {}, the C compiler", files[i].name));
  }
  return files;
}

}  // namespace

std::vector<NamedFile> c_objects(const Plan& plan, const Interface& interface,
                                 const CompileOptions& options) {
  const std::string driver = driver_text(plan, interface, options);
  const CCompiler compiler(options.cc, options.target);
  // The runtime goes first: if it does not compile, the compiler is at fault and not the driver.
  const std::vector<NamedFile> runtime = runtime_objects(compiler, options.target);
  return concatenated(
      generated_objects(compiler, {{"driver", driver}, {"reflection", reflection_text(interface)}}), runtime);
}

NamedFile assembled_weights(const std::string& library, const std::vector<Array>& constants,
                            const CompileOptions& options) {
  // A compiler with a cache of its own sees only the file's name.
  std::string digests;
  for (const Array& constant : constants)
    digests += digest({reinterpret_cast<const char*>(constant.bytes().data()), constant.bytes().size()});
  const std::string block = digest(digests) + ".bin";
  const std::string source = weights_source(library, constants, options.target, block);
  const CCompiler compiler(options.cc, options.target);
  compiler.add({"weights.c", source});
  write_files({{block, "", weights_block(constants)}}, compiler.folder());
  Product object = std::move(make_all({compiler.recipe("weights.c", "-O1", "")}, Cache("")).front());
  require_success(object.outcome, "making weights.o, the C compiler");
  return {"weights.o", std::move(object.contents)};
}

NamedFile harness_object(const std::string& library, const CompileOptions& options) {
  const std::string source = fmt::format(
      "#define NAMED(suffix) {}_##suffix\n#define ON_GPU {:d}\n#define "
      "HAS_CLOCKS {:d}\n{}{}",
      library, is_gpu(options.target), options.clocks, variants_text(options.target), harness_source());
  return generated_objects(CCompiler(options.cc, options.target), {{"harness", source}})[0];
}

}  // namespace primfuse
