#include "generators/primitive.h"

#include <sstream>

#include "generators/registry.h"

namespace primfuse {
namespace generators {

std::vector<Halide::Var> coordinates(int rank) {
  std::vector<Halide::Var> vars;
  for (int dimension = 0; dimension < rank; ++dimension) vars.emplace_back("d" + std::to_string(dimension));
  return vars;
}

Halide::Expr resolved_index(const Halide::Expr& index, const Halide::Expr& extent) {
  const Halide::Expr limit = Halide::cast<int64_t>(extent);
  const Halide::Expr narrow = Halide::cast<int32_t>(clamp(Halide::cast<int64_t>(index), -limit, limit));
  return clamp(select(narrow < 0, narrow + extent, narrow), 0, extent - 1);
}

std::vector<int> parse_dimensions(const std::string& list) {
  std::vector<int> dimensions;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) dimensions.push_back(std::stoi(item));
  return dimensions;
}

}  // namespace generators

void register_generators() {
  [[maybe_unused]] static const bool once = [] {
    generators::register_elementwise_generators();
    generators::register_view_generators();
    generators::register_reduction_generators();
    generators::register_update_generators();
    return true;
  }();
}

}  // namespace primfuse
