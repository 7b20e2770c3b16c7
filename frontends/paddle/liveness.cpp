#include "frontends/paddle/liveness.h"

#include <algorithm>

namespace primfuse::paddle {
namespace {

bool is_set(const Op& op, std::string_view flag) {
  const ArgValue* value = op.attribute(flag);
  return value && value->as<Scalar>() && value->as<Scalar>()->as_real() != 0;
}

void mark(const Block& block, Liveness& live);

/// Whether the op, or one within it, overwrites a value that is read later.
bool overwrites_live_value(const Op& op, const Liveness& live) {
  for (const Block& block : op.blocks) {
    if (std::ranges::any_of(block.ops, [&](const Op& inner) { return overwrites_live_value(inner, live); }))
      return true;
  }
  return std::ranges::any_of(overwrites_of(op),
                             [&](Overwrite each) { return live.values.contains(op.operands[each.operand]); });
}

/// A loop needs all that its body yields, and a branch only what the results need.
void mark_region(const Op& op, const Block& block, Liveness& live) {
  if (block.ops.empty()) return;
  const std::vector<ValueId>& yields = block.ops.back().operands;
  for (size_t i = 0; i < yields.size(); ++i) {
    if (op.name != "if" || (i < op.results.size() && live.values.contains(op.results[i].id)))
      live.values.insert(yields[i]);
  }
  // An iteration may read what the one before it overwrote further down.
  size_t known = 0;
  do {
    known = live.values.size();
    mark(block, live);
  } while (op.name == "while" && live.values.size() > known);
}

void mark(const Block& block, Liveness& live) {
  for (size_t position = block.ops.size(); position-- > 0;) {
    const Op& op = block.ops[position];
    const auto is_live = [&](const Value& result) { return live.values.contains(result.id); };
    if (std::ranges::none_of(op.results, is_live) && !overwrites_live_value(op, live)) continue;
    live.ops.insert(&op);
    for (const Block& inner : op.blocks) mark_region(op, inner, live);
    live.values.insert(op.operands.begin(), op.operands.end());
    live.values.erase(absent);
  }
}

}  // namespace

std::vector<Overwrite> overwrites_of(const Op& op) {
  if (!op.name.ends_with('_') || op.name == "share_data_") return {};
  std::vector<Overwrite> all = {{op.name == "assign_out_" ? 1U : 0U, 0}};
  if (op.name.ends_with("batch_norm_")) {
    const bool infers =
        (is_set(op, "is_test") && !is_set(op, "trainable_statistics")) || is_set(op, "use_global_stats");
    if (infers) return {};
    all = {{1, 1}, {2, 2}};
  }
  std::erase_if(all, [&](Overwrite each) {
    return each.operand >= op.operands.size() || each.result >= op.results.size();
  });
  return all;
}

std::vector<ValueId> changed_within(const Op& op, const Liveness& live) {
  std::set<ValueId> changed;
  for (const Block& block : op.blocks) {
    for (const Op& inner : block.ops) {
      if (!live.ops.contains(&inner)) continue;
      for (const Overwrite each : overwrites_of(inner)) changed.insert(inner.operands[each.operand]);
      for (const ValueId id : changed_within(inner, live)) changed.insert(id);
    }
    for (const Value& argument : block.arguments) changed.erase(argument.id);
    for (const Op& inner : block.ops) {
      for (const Value& result : inner.results) changed.erase(result.id);
    }
  }
  changed.erase(absent);
  return {changed.begin(), changed.end()};
}

Liveness liveness_of(const Block& program, const std::vector<ValueId>& wanted) {
  Liveness live{{}, {wanted.begin(), wanted.end()}};
  mark(program, live);
  return live;
}

}  // namespace primfuse::paddle
