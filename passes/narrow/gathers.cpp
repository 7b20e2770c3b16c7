// A gather reads its table from memory. Left above the widening, it would make each call widen the whole
// table.

#include <map>
#include <set>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "passes/narrow/compact.h"
#include "passes/narrow/dequantized.h"
#include "passes/narrow/narrow.h"
#include "passes/narrow/widening.h"
#include "passes/rewrites/layouts.h"

namespace primfuse {
namespace {

/// A smaller table is not worth unpacking.
constexpr int64_t least_packed_table = 1U << 13U;

/// Each `run` bytes of a row hold its next `run` codes in their lowest bits, the `run` after those above
/// them, and so on. So a vector of bytes gives a vector of codes.
Array packed_rows(const Array& codes, int bits, int64_t run) {
  Ints shape = codes.shape();
  const int per_byte = 8 / bits;
  shape.back() /= per_byte;
  Array packed(codes.dtype(), shape);
  const std::byte mask = std::byte{0xff} >> (8 - bits);
  const std::span to = packed.bytes();
  for (int64_t i = 0; const std::byte code : codes.bytes()) {
    to[i / (run * per_byte) * run + i % run] |= (code & mask) << (i / run % per_byte * bits);
    ++i;
  }
  return packed;
}

Tensor unpacked_rows(Tensor packed, int bits, int64_t run) {
  const Tensor runs = unsqueeze(split_axis(packed, -1, floor_div(packed.dim(-1), run)), {-2});
  const Tensor to_top = unsqueeze(arange(packed.graph(), 8 - bits, -bits, -bits, packed.dtype()), {1});
  return flatten(bitwise_right_shift(bitwise_left_shift(runs, to_top), 8 - bits), -3, -1);
}

/// The bytes of the constants that dots read. A gather shares the dot's packed copy of such a table.
using Multiplied = std::set<const void*>;

/// One gather, by a vector of indices.
class TableReader {
 public:
  TableReader(Tensor indices, const Multiplied& multiplied) : indices_(indices), multiplied_(multiplied) {}

  Tensor rows_of(Tensor table, int axis) {
    const std::pair key(table.id(), axis);
    if (!known_.contains(key)) known_.emplace(key, read(table, axis));
    return known_.at(key);
  }

 private:
  Tensor read(Tensor table, int axis) {
    Shape shape = table.shape();
    shape[axis] = indices_.dim(0);
    if (const Tensor small = compact(table); small.shape() != table.shape()) {
      if (small.dim(axis) == 1) return spread_to(small, shape);
      const Dim block = *exact_quotient(table.dim(axis), small.dim(axis));
      return spread_to(TableReader(block == 1 ? indices_ : floor_divide(indices_, block), multiplied_)
                           .rows_of(small, axis),
                       shape);
    }
    const Node& node = table.node();
    if (!node.facts.widens_weights) return read_stored(table, axis);
    if (is_pointwise(node.op)) {
      Tensors operands;
      for (const NodeId operand : node.operands) operands.push_back(rows_of({table.graph(), operand}, axis));
      return prim::append(node.op, operands);
    }
    const Tensor source = table.operand(0);
    if (const auto* transpose = node.as<Transpose>())
      return prim::append(node.op, {rows_of(source, transpose->order[axis])});
    if (const auto* whole = node.as<Slice>();
        whole && whole->steps[axis] == 1 && table.dim(axis) == source.dim(axis))
      return prim::slice(rows_of(source, axis), whole->starts, whole->steps, shape);
    const Dim before = element_count(subshape(shape, 0, axis));
    for (int same = 0; same < source.rank() && node.is<Reshape>(); ++same) {
      if (source.dim(same) == table.dim(axis) && element_count(subshape(source.shape(), 0, same)) == before)
        return prim::reshape(rows_of(source, same), shape);
    }
    // Any other view goes beneath the widening, where a gather can read through it.
    return rows_of(with_each_part(table, std::identity()), axis);
  }

  Tensor read_stored(Tensor table, int axis) const {
    const Graph& graph = table.graph();
    const Constant* constant = constant_beneath(table);
    const bool may_pack = constant && is_integer(table.dtype()) && axis + 1 < table.rank() &&
                          constant->value.size() >= least_packed_table &&
                          element_count(table.shape()) == constant->value.size() &&
                          !multiplied_.contains(constant->value.identity());
    const int bits = may_pack ? bits_to_store(constant->value, graph.hides_weights()) : 8;
    const auto bytes_in_row = bits < 8 ? exact_quotient(table.dim(-1), 8 / bits) : std::nullopt;
    const auto codes = bytes_in_row ? constant_value(table) : std::nullopt;
    if (!codes) return prim::gather(table, indices_, axis);
    constexpr int64_t vector_bytes = 16;
    const int64_t run =
        exact_quotient(*bytes_in_row, vector_bytes) ? vector_bytes : *bytes_in_row->constant();
    const Tensor packed = prim::constant(table.graph(), packed_rows(codes->loaded(), bits, run));
    return unpacked_rows(prim::gather(packed, indices_, axis), bits, run);
  }

  Tensor indices_;
  const Multiplied& multiplied_;
  std::map<std::pair<NodeId, int>, Tensor> known_;
};

}  // namespace

Graph gather_narrow(const Graph& simple) {
  Multiplied multiplied;
  for (const auto& [id, operand] : choose_layouts(simple, {}, TargetMachine{}))
    if (operand.value) multiplied.insert(operand.value->identity());
  return rebuild(simple, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Node& node = simple[id];
    if (node.is<Pad>()) return pad_before_widening(into.add(node.op, operands));
    const auto* op = node.as<Gather>();
    if (!op || op->clamps || element_count(operands[0].shape()) == 0) return into.add(node.op, operands);
    const Tensor table = operands[0];
    const bool holds_codes =
        table.node().is<Constant>() && is_integer(table.dtype()) && byte_size(table.dtype()) == 1;
    if (!table.node().facts.widens_weights && !holds_codes) return into.add(node.op, operands);
    Tensor indices = prim::reshape(cast(operands[1], DType::i64), {element_count(operands[1].shape())});
    const Tensor whole = with_whole_blocks(table);
    Shape shape = table.shape();
    if (whole.dim(op->axis) != shape[op->axis])
      indices = where(less_than(indices, 0), indices + shape[op->axis], indices);
    shape[op->axis] = indices.dim(0);
    const Tensor rows = TableReader(indices, multiplied).rows_of(whole, op->axis);
    return prim::reshape(cut_to(rows, shape), node.type.shape);
  });
}

}  // namespace primfuse
