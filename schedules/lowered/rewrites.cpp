#include "schedules/lowered/rewrites.h"

#include "schedules/cpu/tiling.h"

namespace primfuse {
namespace {

using ir::Stmt;

/// In `where(flag, matmul(a, b), 0)`, Halide allocates the dot's panel only if the flag is set. For storage
/// that is hoisted out of a loop, it never turns that read of the flag into a load, and cannot compile it.
Stmt allocate_always(const Stmt& body) {
  return rewrite_each<ir::Allocate>(body, [](const ir::Allocate& old) {
    if (ir::is_const(old.condition)) return Stmt();
    return ir::Allocate::make(old.name, old.type, old.memory_type, old.extents, ir::const_true(),
                              allocate_always(old.body), old.new_expr, old.free_function, old.padding);
  });
}

/// A task is handed only the values that its loop mentions, and a later rewrite may need any size.
Stmt mention_sizes_in_tasks(const Stmt& body, const Sizes& sizes) {
  return rewrite_each<ir::For>(body, [&](const ir::For& loop) {
    if (loop.for_type != ir::ForType::Parallel) return Stmt();
    Stmt task = mention_sizes_in_tasks(loop.body, sizes);
    for (const auto& size : sizes.params()) task = ir::LetStmt::make(size.name() + ".captured", size, task);
    return with_body(loop, task);
  });
}

/// Halide counts tiles as (extent + 15) / 16, which overflows for an extent near the limit.
template <typename Tree>
Tree count_tiles_in_int64(const Tree& tree) {
  return rewrite_each<ir::Div>(tree, [](const ir::Div& quotient) {
    const auto* sum = quotient.a.as<ir::Add>();
    if (quotient.type != Halide::Int(32) || !sum || ir::is_negative_const(sum->b)) return Expr();
    const auto wide = [](const Expr& term) { return Halide::cast<int64_t>(count_tiles_in_int64(term)); };
    return Halide::cast<int32_t>(ir::Div::make(wide(sum->a) + wide(sum->b), wide(quotient.b)));
  });
}

/// Moves each store whose value says that it is `displaced`.
Stmt move_displaced_stores(const Stmt& body, const Scheduled& scheduled) {
  return rewrite_each<ir::Store>(body, [&](const ir::Store& store) {
    const auto with = [&](const Expr& value, const Expr& index) {
      return ir::Store::make(store.name, value, index, store.param, store.predicate, {});
    };
    Expr distance;
    const Expr value = rewrite_each<ir::Call>(store.value, [&](const ir::Call& call) {
      if (call.name != displaced) return Expr();
      if (distance.defined() && !ir::equal(distance, call.args[1])) unreachable("one store has several rows");
      distance = call.args[1];
      return call.args[0];
    });
    if (!distance.defined()) return Stmt(&store);
    if (const auto* let = store.value.as<ir::Let>())
      return ir::LetStmt::make(let->name, let->value,
                               move_displaced_stores(with(let->body, store.index), scheduled));
    if (distance.type().is_vector()) distance = ir::simplify(ir::Shuffle::make_extract_element(distance, 0));
    distance = cast(store.index.type().element_of(), distance);
    const auto* ramp = store.index.as<ir::Ramp>();
    return with(value, ramp ? ir::Ramp::make(ramp->base + distance, ramp->stride, ramp->lanes)
                            : store.index + distance);
  });
}

Expr summed_in_int64(const Expr& index) {
  if (const auto* sum = index.as<ir::Add>())
    return ir::Add::make(summed_in_int64(sum->a), summed_in_int64(sum->b));
  const auto* cast = index.as<ir::Cast>();
  return cast && cast->value.type() == Halide::Int(32) ? summed_in_int64(cast->value)
                                                       : Halide::cast<int64_t>(index);
}

/// Each joined row has a start of its own. If a step is added to that in 32 bits, LLVM does so in the inner
/// loop, where it could use an address of two registers.
Stmt address_joined_rows(const Stmt& body, const Scheduled& scheduled) {
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || tiling->joined.empty() || tiling->multiplier != Multiplier::elements) return body;
  return rewrite_each<ir::Load>(body, [](const ir::Load& load) {
    if (load.type.is_vector() || !load.param.defined()) return Expr();
    return ir::Load::make(load.type, load.name, summed_in_int64(load.index), load.image, load.param,
                          load.predicate, load.alignment);
  });
}

/// The idle lanes of a vector that runs backwards may lie before its buffer. Halide refuses that if it sees a
/// constant address.
Stmt hide_reversed_tails(const Stmt& body, const Scheduled& /*scheduled*/) {
  return rewrite_each<ir::Load>(body, [](const ir::Load& load) {
    const auto* ramp = load.index.as<ir::Ramp>();
    if (!ramp || ir::is_const_one(load.predicate) || !ir::is_const(ramp->base) ||
        !ir::is_negative_const(ramp->stride))
      return Expr();
    const Expr index =
        ir::Ramp::make(ir::Variable::make(ramp->base.type(), "tail"), ramp->stride, ramp->lanes);
    return ir::Let::make(
        "tail", ramp->base,
        ir::Load::make(load.type, load.name, index, load.image, load.param, load.predicate, {}));
  });
}

/// Has the runtime fill the buffer of sorted positions.
Stmt sort_in_runtime(const Stmt& body, const Scheduled& scheduled) {
  if (!scheduled.composed.sorting) return body;
  const Kernel& kernel = scheduled.version.kernel;
  const SortAxes roles = sort_axes(kernel);
  const Sizes& sizes = scheduled.composed.sizes;
  const Halide::Func &keys = scheduled.composed.sorting->first,
                     &positions = scheduled.composed.sorting->second;
  return rewrite_each<ir::ProducerConsumer>(body, [&](const ir::ProducerConsumer& stage) {
    if (!stage.is_producer || stage.name != positions.name()) return Stmt();
    return run_extern(
        "pf_v2_sort_row",
        {pointer_named(keys.name()), keys.type().bytes(), sizes(kernel.axes[roles.along].extent),
         pointer_named(positions.name()), sizes(roles.count), pointer_named(worker_name)});
  });
}

// The list of rewrites has two parts: before and after Halide makes a function of each parallel loop.

/// These come before, because they change which values a task is handed.
struct BeforeTasks : ir::IRMutator {
  explicit BeforeTasks(const Sizes& all) : sizes(all) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& lowered) override {
    Stmt body = allocate_always(lowered);
    // Parts of the dropped conditions may have names. This goes before the sizes, whose mentions are unused.
    if (!body.same_as(lowered)) body = without_unused_lets(body);
    return mention_sizes_in_tasks(body, sizes);
  }

  const Sizes& sizes;
};

constexpr LoweredRewrite* after_tasks[] = {
    // These finish what the pipeline left as calls, so that the others see plain loads and stores.
    move_displaced_stores,
    multiply_words,
    carry_totals,
    sort_in_runtime,
    address_joined_rows,
    // These look for the loops, loads and stores that Halide made, so they go next.
    transpose_in_rounds,
    prefetch_outputs_too,
    prefetch_down_columns,
    prefetch_results,
    prefetch_streamed_weights,
    prefetch_plain_operand,
    prefetch_next_panels,
    prefetch_panels_to_widen,
    prefetch_within_panels,
    prefetch_ahead,
    prefetch_next_lines,
    test_lines_once,
    // This replaces the stores to the outputs, so it follows all that look for them.
    stream_outputs,
    // This takes the values of stores apart, so it follows all that look into them.
    interleave_chains,
    // This hides which buffer a load reads.
    read_before_storing,
    // This hides an address from all that follow.
    hide_reversed_tails,
    // This places each allocation on the stack or in the workspace, so it follows all that allocate.
    [](const Stmt& body, const Scheduled& of) { return detached(body, of.composed, of.version.kernel); },
    // This is last, so that it also covers the divisions that the others add.
    [](const Stmt& body, const Scheduled& /*of*/) { return count_tiles_in_int64(body); },
};

}  // namespace

Halide::Module lower_pipeline(const ComposedKernel& composed, const std::string& name,
                              const Halide::Target& target) {
  std::vector<Halide::Argument> arguments;
  for (const auto& [buffer, input] : composed.inputs) arguments.push_back(input);
  for (const auto& size : composed.sizes.params()) arguments.push_back(size);
  for (const auto& [count, value] : composed.sizes.derived()) arguments.push_back(count);
  Halide::Pipeline pipeline(composed.output.func);
  pipeline.add_custom_lowering_pass(new BeforeTasks(composed.sizes));
  return pipeline.compile_to_module(arguments, name, target, Halide::LinkageType::Internal);
}

Stmt rewritten(const Stmt& body, const Scheduled& scheduled) {
  Stmt result = body;
  for (LoweredRewrite* rewrite : after_tasks) result = rewrite(result, scheduled);
  return result;
}

}  // namespace primfuse
