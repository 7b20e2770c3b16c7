#pragma once

#include <string>

#include "schedules/lowered/rewrites.h"

namespace primfuse {

/// Who made a schedule. Halide's keep their assertions, and decline the sizes at which one fails.
enum class Author { us, halide };

/// Gathers the versions of one kernel into one function that takes plain pointers and sizes, and needs
/// nothing of Halide's runtime. It runs the first version whose guards hold and that does not decline.
class KernelModule {
 public:
  /// Unless `report` is empty, each version of ours starts by calling `int report(void)`.
  KernelModule(const Kernel& kernel, const std::string& symbol, const Halide::Target& target,
               std::string report);

  void add(Author author, const Scheduled& scheduled);
  /// A body that is written in terms of the function's arguments. `loops` is for text().
  void add(Author author, const Expr& guard, const ir::Stmt& body, const ir::Stmt& loops);

  Halide::Module finish() &&;
  /// The loop nests added so far, under their guards.
  std::string text(bool as_halide_ir) const;

 private:
  std::string version_name(size_t number) const;

  struct Listing {
    ir::Stmt loops;
    std::optional<ComposedKernel> composed;
    bool streams = false;
  };

  std::string symbol_, report_;
  std::vector<Listing> listings_;  ///< Of each version.
  Halide::Module module_;
  std::vector<ir::LoweredArgument> arguments_;
  std::vector<Expr> guards_;  ///< Of each version.
};

/// Whether each is above 0.
Expr guards_hold(const std::vector<Dim>& guards, const Sizes& sizes);

}  // namespace primfuse
