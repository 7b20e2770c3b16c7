#pragma once

#include <Halide.h>

#include <string>
#include <vector>

// Short ways to write and to rewrite Halide's IR.

namespace primfuse {

namespace ir = Halide::Internal;
using Halide::Expr;

inline Expr pointer_named(const std::string& name) { return ir::Variable::make(Halide::Handle(), name); }

/// A pointer so many bytes after the named one.
inline Expr byte_of(const std::string& pointer, const Expr& offset) {
  return reinterpret(Halide::Handle(),
                     Halide::reinterpret<uint64_t>(pointer_named(pointer)) + Halide::cast<uint64_t>(offset));
}

/// The first index of a vector whose elements lie side by side. Undefined for any other index.
inline Expr dense_start(const Expr& index) {
  const auto* ramp = index.as<ir::Ramp>();
  return ramp && ramp->base.type().is_scalar() && ir::is_const_one(ramp->stride) ? ramp->base : Expr();
}

inline Expr call_extern(Halide::Type type, std::string_view name, const std::vector<Expr>& arguments) {
  return ir::Call::make(type, std::string(name), arguments, ir::Call::Extern);
}

/// Calls a function that returns an int, and ignores that.
inline ir::Stmt run_extern(std::string_view name, const std::vector<Expr>& arguments) {
  return ir::Evaluate::make(call_extern(Halide::Int(32), name, arguments));
}

inline ir::Stmt with_body(const ir::For& loop, const ir::Stmt& body) {
  return ir::For::make(loop.name, loop.min, loop.extent, loop.for_type, loop.partition_policy,
                       loop.device_api, body);
}

/// Replaces each `Node` in an Expr or a Stmt by what `rewrite` gives for it, from the outside in. Where that
/// is undefined, the node stays and the search goes on within it.
template <typename Node, typename Tree, typename Rewrite>
Tree rewrite_each(const Tree& tree, const Rewrite& rewrite) {
  struct Mutator : ir::IRMutator {
    explicit Mutator(const Rewrite& function) : rewrite(function) {}
    using IRMutator::visit;
    std::invoke_result_t<Rewrite, const Node&> visit(const Node* node) override {
      const auto replacement = rewrite(*node);
      return replacement.defined() ? replacement : IRMutator::visit(node);
    }
    const Rewrite& rewrite;
  };
  return Mutator(rewrite).mutate(tree);
}

inline ir::Stmt without_unused_lets(const ir::Stmt& body) {
  return rewrite_each<ir::LetStmt>(body, [](const ir::LetStmt& let) {
    const ir::Stmt rest = without_unused_lets(let.body);
    return ir::stmt_uses_var(rest, let.name) ? ir::LetStmt::make(let.name, let.value, rest) : rest;
  });
}

}  // namespace primfuse
