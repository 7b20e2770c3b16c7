#include "ir/found_dims.h"

#include <algorithm>

#include "ir/evaluate.h"
#include "ir/facts.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// Dims of stage 0 on either side of a dim, where it has them.
struct Enclosure {
  std::optional<Dim> low, high;
};

class Encloser {
 public:
  Enclosure of(const Dim& dim) {
    Enclosure sum{0, 0};
    for (const Dim::Term& term : dim.terms()) {
      Enclosure product = of(term.factors);
      if (term.coefficient < 0) std::swap(product.low, product.high);
      const auto add = [&](std::optional<Dim>& total, const std::optional<Dim>& part) {
        total = total && part ? std::optional(*total + *part * term.coefficient) : std::nullopt;
      };
      add(sum.low, product.low);
      add(sum.high, product.high);
    }
    return sum;
  }

 private:
  Enclosure of(const std::vector<AtomPtr>& factors) {
    if (factors.size() == 1) return of(factors[0]);
    Dim whole = 1;
    for (const AtomPtr& factor : factors) whole *= Dim::of(factor);
    if (stage_of(whole) == 0) return {whole, whole};
    Enclosure product{1, 1};
    for (const AtomPtr& factor : factors) {
      if (factor->range.low < 0) return {};
      const auto [low, high] = of(factor);
      *product.low *= max(low.value_or(0), 0);
      product.high = product.high && high ? std::optional(*product.high * *high) : std::nullopt;
    }
    return product;
  }

  Enclosure of(const AtomPtr& atom) {
    const Dim whole = Dim::of(atom);
    if (const auto known = known_.find(whole); known != known_.end()) return known->second;
    Enclosure result = stage_of(whole) == 0 ? Enclosure{whole, whole} : of_late(*atom);
    if (!result.low && atom->range.low > -max_extent) result.low = atom->range.low;
    return known_[whole] = result;
  }

  Enclosure of_late(const Atom& atom) {
    if (atom.finding) return {std::nullopt, atom.finding->most ? of(*atom.finding->most).high : std::nullopt};
    if (atom.formula)
      return {std::nullopt,
              atom.range.high < max_extent ? std::optional<Dim>(atom.range.high) : std::nullopt};
    Enclosure total = of(atom.operands[0]);
    if (atom.kind == Atom::Kind::floor_div) return quotient(total, atom);
    for (const Dim& operand : std::span(atom.operands).subspan(1)) {
      const Enclosure next = of(operand);
      total = {least(total.low, next.low, atom.kind), most(total.high, next.high, atom.kind)};
    }
    return total;
  }

  static Enclosure quotient(const Enclosure& dividend, const Atom& atom) {
    const Dim& divisor = atom.operands[1];
    if (divisor.constant() <= 0) return {std::nullopt, atom.range.low >= 0 ? dividend.high : std::nullopt};
    const auto divided = [&](const std::optional<Dim>& end) {
      return end ? std::optional(floor_div(*end, divisor)) : std::nullopt;
    };
    return {divided(dividend.low), divided(dividend.high)};
  }

  static std::optional<Dim> least(const std::optional<Dim>& a, const std::optional<Dim>& b, Atom::Kind kind) {
    if (a && b) return kind == Atom::Kind::max ? max(*a, *b) : min(*a, *b);
    return kind != Atom::Kind::max ? std::nullopt : a ? a : b;
  }

  static std::optional<Dim> most(const std::optional<Dim>& a, const std::optional<Dim>& b, Atom::Kind kind) {
    if (a && b) return kind == Atom::Kind::min ? min(*a, *b) : max(*a, *b);
    return kind != Atom::Kind::min ? std::nullopt : a ? a : b;
  }

  std::map<Dim, Enclosure, DimOrder> known_;
};

std::vector<AtomPtr> distinct_dims(std::span<const FoundExtent> extents) {
  std::vector<AtomPtr> dims;
  for (const FoundExtent& extent : extents) {
    if (std::ranges::count(dims, extent.dim) == 0) dims.push_back(extent.dim);
  }
  return dims;
}

}  // namespace

int stage_of(const Dim& dim) {
  int stage = 0;
  substitute(dim, [&](const Dim& atom) {
    if (atom.atom()->finding) stage = std::max(stage, atom.atom()->finding->stage);
    return std::nullopt;
  });
  return stage;
}

int stage_of(const std::vector<Dim>& dims) {
  int stage = 0;
  for (const Dim& dim : dims) stage = std::max(stage, stage_of(dim));
  return stage;
}

std::optional<Dim> bound_at_entry(const Dim& dim) {
  try {
    return stage_of(dim) == 0 ? dim : Encloser().of(dim).high;
  } catch (const Error&) {
    return std::nullopt;  // The bound overflows.
  }
}

Dim find_dim(Tensor x, int64_t least, const std::optional<Dim>& most) {
  if (element_count(x.shape()) != 1) fail("a size needs a tensor of one element, got {}", x.type());
  Graph& graph = x.graph();
  const Tensor value = prim::reshape(x.dtype() == DType::i64 ? x : prim::cast(x, DType::i64), {});
  if (const auto sizes = value.sizes()) return sizes->front();
  if (const auto known = constant_value(value)) return known->at(0).as_integer();
  const AtomPtr found = graph.new_found_dim(least, most);
  graph.add(Find{found}, {{value}});
  if (most)
    graph.constraints().require_at_most(Dim::of(found), *most, "{} may be {} at most", found->name, *most);
  return Dim::of(found);
}

Tensors size_elements(Tensor x) {
  const Dim count = element_count(x.shape());
  if (count.constant().value_or(max_extent) > max_data_size)
    fail("sizes need a tensor of a fixed shape and at most {} elements, got {}", max_data_size, x.type());
  const Tensor flat = prim::reshape(x, {count});
  Tensors elements;
  for (int64_t i = 0; i < *count.constant(); ++i) elements.push_back(prim::slice(flat, {i}, {1}, {1}));
  return elements;
}

std::vector<Dim> find_dims(Tensor x, int64_t least) {
  if (const auto sizes = x.sizes()) return *sizes;
  std::vector<Dim> dims;
  for (const Tensor& element : size_elements(x)) dims.push_back(find_dim(element, least));
  return dims;
}

void require_truth(Tensor condition, const std::string& message) {
  const FoundDimName naming(condition.graph(), "holds");
  condition.graph().constraints().require_equal(find_dim(condition, 0, 1), 1, "{}", message);
}

std::span<const FoundExtent> found_extents_of(const Op& op) {
  if (const auto* branches = std::get_if<If>(&op)) return branches->found;
  if (const auto* repeated = std::get_if<Loop>(&op)) return repeated->found;
  return {};
}

std::vector<AtomPtr> dims_found_by(const Op& op) {
  if (const auto* find = std::get_if<Find>(&op)) return {find->dim};
  return distinct_dims(found_extents_of(op));
}

bool has_found_extent(const Op& op, size_t result) {
  return std::ranges::count(found_extents_of(op), static_cast<int>(result), &FoundExtent::value) != 0;
}

bool defines_dims(const Graph& graph, NodeId id) {
  return !dims_found_by(graph[graph[id].is<Result>() ? graph[id].operands[0] : id].op).empty();
}

std::vector<AtomPtr> found_dims_of(const Graph& graph, NodeId first) {
  std::vector<AtomPtr> dims;
  for (NodeId id = first; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* repeated = node.as<Loop>()) dims = concatenated(dims, distinct_dims(repeated->changing));
    for (const Graph* region : regions_of(node.op)) dims = concatenated(dims, found_dims_of(*region));
    for (const AtomPtr& dim : dims_found_by(node.op)) dims.push_back(dim);
  }
  return dims;
}

}  // namespace primfuse
