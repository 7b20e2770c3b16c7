#pragma once

#include <Halide.h>

#include <string>
#include <vector>

/// What the primitives' generators share. Dimension 0 is the innermost, as everywhere in Halide. No
/// generator schedules anything, and all need Target::StrictFloat.
namespace primfuse::generators {

/// d0, d1, ...
std::vector<Halide::Var> coordinates(int rank);

inline std::vector<Halide::Expr> as_exprs(const std::vector<Halide::Var>& vars) {
  return {vars.begin(), vars.end()};
}

/// A negative index counts from the end, and all are clamped to [0, extent).
Halide::Expr resolved_index(const Halide::Expr& index, const Halide::Expr& extent);

/// Reads "2,0,1".
std::vector<int> parse_dimensions(const std::string& list);

template <typename Generator>
void register_generator(const std::string& name) {
  Halide::Internal::GeneratorRegistry::register_factory(
      name, [name](const Halide::GeneratorContext& context) -> Halide::Internal::AbstractGeneratorPtr {
        return Generator::create(context, name, name);
      });
}

void register_elementwise_generators();
void register_view_generators();
void register_reduction_generators();
void register_update_generators();

}  // namespace primfuse::generators
