#include "generators/compose.h"

#include <ranges>
#include <set>

#include "generators/halide_ir.h"
#include "generators/primitives.h"
#include "generators/words.h"
#include "ir/error.h"
#include "passes/fusion/dot_axes.h"

namespace primfuse {
namespace {

using Halide::Func;
using Exprs = std::vector<Expr>;

std::string step_name(StepId id) { return fmt::format("v{}", id); }
std::string axis_name(int axis) { return fmt::format("i{}", axis); }

std::vector<Halide::Var> axis_vars(const Axes& axes) {
  std::vector<Halide::Var> vars;
  for (const int axis : reversed(axes)) vars.emplace_back(axis_name(axis));
  return vars;
}

/// One use of a registered generator: `Instance("cast", target).set("to", DType::i8)(operand)`.
class Instance {
 public:
  Instance(std::string_view name, const Halide::Target& target)
      : generator_(ir::GeneratorRegistry::create(std::string(name), Halide::GeneratorContext(target))) {}

  template <typename T>
  Instance& set(const std::string& parameter, const T& value) {
    generator_->set_generatorparam_value(parameter, fmt::format("{}", value));
    return *this;
  }

  /// Binds the next input, in the order that the generator declares them: a Func, an Expr or a vector of
  /// either.
  template <typename T>
  void give(const T& input) {
    if constexpr (std::ranges::range<T>) {
      generator_->bind_input(generator_->arginfos().at(given_++).name, input);
    } else {
      give(std::vector{input});
    }
  }

  /// Binds the remaining inputs, and returns the result.
  Func operator()(const auto&... inputs) {
    (give(inputs), ...);
    generator_->build_pipeline();
    return generator_->output_func("result")[0];
  }
  ReductionStages stages() const { return dynamic_cast<const HasStages&>(*generator_).stages; }

 private:
  ir::AbstractGeneratorPtr generator_;
  int given_ = 0;
};

/// Binds each step to its generators. No back end has another such dispatch.
class Composer {
 public:
  Composer(const Kernel& kernel, const ComposeOptions& options, const Halide::Target& target)
      : kernel_(kernel),
        options_(options),
        target_(target),
        varying_(varying_axes(kernel)),
        result_{Sizes(kernel)} {
    generators::register_all();
    for (Axes& axes : varying_) axes = with_rows_joined(axes);
    if (!options.overhanging.empty()) summed_ = steps_beneath(kernel, dot_axes(kernel).sum);
  }

  ComposedKernel run() && {
    kernel_.kind() == KernelKind::scatter ? define_updates() : define_output();
    lay_out_stores();
    return std::move(result_);
  }

  /// One step alone. Each of its operands is a parameter.
  Expr run(StepId id) && {
    for (const StepId operand : kernel_.steps[id].operands) {
      const Halide::Param<> given(generators::halide_type(kernel_.steps[operand].dtype), step_name(operand));
      result_.steps.emplace(operand, Value{full(given), {}});
    }
    return value(id).func(axis_vars(varying_[id]));
  }

 private:
  /// Labels a dimension that exists only between two generators.
  static constexpr int panel_axis = -2;

  Instance use(std::string_view generator) const { return {generator, target_}; }
  Expr size(const Dim& dim) const { return result_.sizes(dim); }

  /// Innermost first.
  Exprs extents(const Axes& axes) const {
    Exprs all;
    for (const int axis : reversed(axes)) all.push_back(size(kernel_.axes[axis].extent));
    return all;
  }

  int dimension_of(StepId id, int axis) const { return Value{{}, varying_[id]}.dimension(axis); }
  bool is_joined(int axis) const { return std::ranges::count(options_.joined, axis) != 0; }

  Axes with_rows_joined(const Axes& axes) const {
    std::set<int> result;
    for (const int axis : axes) result.insert(is_joined(axis) ? options_.joined.back() : axis);
    return {result.begin(), result.end()};
  }

  Value with_rows_joined(const Value& value) const {
    Axes others = value.axes;
    if (std::erase_if(others, [&](int axis) { return is_joined(axis); }) == 0) return value;
    return {use("flatten")(arranged(value, concatenated(options_.joined, others)), extents(options_.joined)),
            concatenated({options_.joined.back()}, others)};
  }

  /// The value over `axes`, which include its own, in that order.
  Func arranged(const Value& value, const Axes& axes) const {
    Axes order;
    Axes added;
    for (const int axis : reversed(axes)) {
      if (value.has(axis)) {
        order.push_back(value.dimension(axis));
      } else {
        added.push_back(static_cast<int>(order.size() + added.size()));
      }
    }
    Func func = value.func;
    if (!std::ranges::is_sorted(order)) func = use("transpose").set("order", joined(order, ","))(func);
    if (!added.empty()) func = use("expand").set("added", joined(added, ","))(func);
    return func;
  }

  /// A view of a Func of one dimension. `extra` adds innermost axes.
  Value strided(Func flat, const Affine& address, const std::vector<std::pair<int, Dim>>& extra = {}) const {
    if (address.offset != 0) flat = use("slice")(flat, size(address.offset), Expr(1));
    Axes axes = axes_of(address);
    Exprs strides;
    for (const int axis : axes) strides.push_back(size(address.strides[axis]));
    for (const auto& [axis, stride] : extra) {
      axes.push_back(axis);
      strides.push_back(size(stride));
    }
    std::ranges::reverse(strides);
    return with_rows_joined(Value{use("reshape")(flat, Exprs{}, strides), axes});
  }

  /// A bool is read as a byte, so that every value but 0 is true.
  Func flat_buffer(int buffer) {
    const DType dtype = kernel_.buffers[buffer];
    const DType stored = dtype == DType::boolean ? DType::u8 : dtype;
    auto [input, is_new] =
        result_.inputs.try_emplace(buffer, generators::halide_type(stored), 1, fmt::format("b{}", buffer));
    if (is_new) input->second.dim(0).set_min(0);
    return stored == dtype ? Func(input->second) : cast(input->second, stored, dtype);
  }

  Func cast(const Func& func, DType from, DType to) const {
    return use("cast").set("from", from).set("to", to)(func);
  }
  Func full(const Expr& value) const { return use("full")(value); }

  const Value& value(StepId id) {
    if (!result_.steps.contains(id)) {
      const Func func =
          std::visit([&](const auto& action) { return define(action, id); }, kernel_.steps[id].action);
      result_.steps.emplace(id, Value{func, varying_[id]});
    }
    return result_.steps.at(id);
  }

  /// A read that a dot's tiles sum stays within its buffer where they overhang. A packed one has padding.
  Value operand_value(StepId id) {
    Value read = value(id);
    const auto* load = kernel_.steps[id].as<step::Load>();
    const bool may_stray = load ? !load->panels : kernel_.steps[id].is<step::Gather>();
    for (const int axis : options_.overhanging) {
      if (may_stray && read.has(axis) && std::ranges::binary_search(summed_, id))
        read.func = use("repeat_edge").set("dimension", read.dimension(axis))(read.func, extents({axis}));
    }
    return read;
  }

  Func operand(StepId id, size_t position) {
    return arranged(operand_value(kernel_.steps[id].operands[position]), varying_[id]);
  }

  /// What the buffer of a packed load holds, which may be words.
  Value from_panels(const step::Load& load, StepId id) {
    Value packed = strided(flat_buffer(load.buffer), load.address,
                           {{panel_axis, load.panels->stride}, {load.panels->axis, 1}});
    std::erase(packed.axes, panel_axis);
    packed.func = use("join_panels").set("width", panel_width)(packed.func);
    return {arranged(packed, varying_[id]), varying_[id]};
  }

  Func define(const step::Load& load, StepId id) {
    if (!load.panels) {
      Func flat = flat_buffer(load.buffer);
      if (options_.fixed_loads_vary && varying_[id].empty())
        flat = use("slice")(flat, result_.inputs.at(load.buffer).dim(0).min(), Expr(1));
      return arranged(strided(flat, load.address), varying_[id]);
    }
    const Value packed = from_panels(load, id);
    if (!load.panels->words) return packed.func;
    return words::elements(packed.func, packed.dimension(kernel_.depth_axes().back()), *load.panels->words,
                           generators::halide_type(kernel_.steps[id].dtype));
  }

  Func define(const step::Gather& gather, StepId id) {
    const Value data = strided(flat_buffer(gather.buffer), gather.address, {{indexed_axis, gather.stride}});
    return use("gather")(arranged(data, concatenated(varying_[id], {indexed_axis})), operand(id, 0),
                         size(gather.extent));
  }

  Func define(const step::Literal& constant, StepId /*id*/) const {
    return full(generators::literal(constant.value));
  }

  Func define(const step::Index& index, StepId id) const {
    if (varying_[id].empty()) return full(result_.sizes(index.value.offset, Halide::Int(64)));
    return arranged(strided(use("iota")(), index.value), varying_[id]);
  }

  Func define(const Elementwise& scalar, StepId id) {
    Instance generator = use(options_.quick_forms ? generator_for(kernel_, id) : to_text(scalar.op));
    for (int i = 0; i < info(scalar.op).arity; ++i) generator.give(operand(id, i));
    return generator();
  }

  Func define(const step::Power& power, StepId id) {
    return use("constant_pow").set("exponent", power.exponent.as_real())(operand(id, 0));
  }

  Func define(const Cast& conversion, StepId id) {
    if (const auto found = options_.quick_forms ? quantizing_at(kernel_, id) : std::nullopt) {
      return use("quantize")
          .set("to", conversion.to)
          .set("scale", found->scale)
          .set("zero", static_cast<int>(found->zero))(arranged(operand_value(found->value), varying_[id]));
    }
    return cast(operand(id, 0), kernel_.steps[kernel_.steps[id].operands[0]].dtype, conversion.to);
  }

  Func define(const Bitcast& bits, StepId id) { return use("bitcast").set("to", bits.to)(operand(id, 0)); }

  Func define(const step::Concat& concat, StepId id) {
    std::vector<Func> pieces;
    for (size_t i = 0; i < kernel_.steps[id].operands.size(); ++i) pieces.push_back(operand(id, i));
    return use("concat").set("dimension", dimension_of(id, concat.axis))(pieces, Exprs(pieces.size(), 1));
  }

  /// A sum of products is a dot, which rounds once for each term.
  Func define(const step::Reduce& reduce, StepId id) {
    if (options_.layout.run > 1) {
      const auto [a, b] = *summed_bytes(kernel_, id);
      const Func sum = reduction(use("dot"), id, {value(a), value(b)});
      return cast(sum, generators::dtype_of(sum.type()), kernel_.steps[id].dtype);
    }
    const StepId terms = kernel_.steps[id].operands[0];
    if (const auto factors = factors_of(kernel_.steps[terms]); factors && reduce.op == ScalarOp::add)
      return reduction(use("dot"), id, {operand_value(factors->first), operand_value(factors->second)});
    return reduction(std::move(use("reduce").set("op", reduce.op)), id, {value(terms)});
  }

  Func define(const step::Dot& /*dot*/, StepId id) {
    if (options_.terms_per_word > 1) return dot_of_words(id);
    const Value a = operand_value(kernel_.steps[id].operands[0]);
    Value b = operand_value(kernel_.steps[id].operands[1]);
    // A view of its own, so that staging it leaves other uses of the same load alone.
    b.func = use("expand").set("added", "")(b.func);
    result_.dot_columns = b;
    return reduction(use("dot"), id, {a, b});
  }

  /// With the last axis of the depth as its dimension 0, even if it does not vary along that.
  Value along_depth(const Value& value) const {
    Axes axes = value.axes;
    std::erase(axes, kernel_.depth_axes().back());
    axes.push_back(kernel_.depth_axes().back());
    return {arranged(value, axes), axes};
  }

  Func dot_of_words(StepId id) {
    const DotAxes roles = dot_axes(kernel_);
    const int run = options_.terms_per_word;
    const Expr depth = extents(kernel_.depth_axes())[0];

    Value a = along_depth(operand_value(roles.a));
    if (options_.row_ends == RowEnds::repeated) a.func = use("repeat_edge")(a.func, depth);
    const DType given = kernel_.steps[roles.a].dtype;
    a.func = cast(a.func, given, run == 2 ? DType::i16 : given);
    result_.dot_rows = a;
    a.func = words::adjacent(a.func, 0, options_.row_ends == RowEnds::unset ? depth : Expr());

    const std::optional<WordLayout> layout = stored_words(kernel_);
    Value b = along_depth(layout ? from_panels(*kernel_.steps[roles.b].as<step::Load>(), roles.b)
                                 : operand_value(roles.b));
    b.func = layout ? words::regrouped(b.func, 0, *layout, run) : words::joined(b.func, 0, depth, run);
    result_.dot_columns = b;

    const Func sums =
        reduction(std::move(use("dot").set("of_words", true)), id, {a, b}, (depth - 1) / run + 1);
    const std::vector<Halide::Var> at = sums.args();
    Func total("sums");
    total(at) = ir::Call::make(sums.type(), words::total, {sums(at)}, ir::Call::PureExtern);
    return total;
  }

  /// It varies along every axis, so that Halide cannot lift it out of a loop.
  Func define(const step::Scan& scan, StepId id) {
    const Axes all = concatenated(kernel_.kept_axes(), kernel_.reduced_axes());
    Value totals{arranged(value(kernel_.steps[id].operands[0]), all), all};
    Instance generator = use("scan");
    generator.set("op", scan.op)
        .set("leaves_call", true)
        .set("across", options_.across ? totals.dimension(*options_.across) : 0);
    totals.func = generator(totals.func, extents(kernel_.reduced_axes()));
    return arranged(totals, varying_[id]);
  }

  Func define(const step::Sort& /*sort*/, StepId id) {
    const SortAxes roles = sort_axes(kernel_);
    Axes rows = kernel_.kept_axes();
    std::erase(rows, roles.rank);
    const Expr length = extents({roles.along})[0];
    if (!result_.sorting) {
      const Func keys =
          use("expand").set("added", "")(arranged(value(roles.key), concatenated(rows, {roles.along})));
      result_.sorting = {keys, use("sort")(keys, length)};
    }
    Value positions{result_.sorting->second, rows};
    if (roles.rank) {
      positions.axes.push_back(*roles.rank);
    } else {
      positions.func = Func("least");
      const std::vector<Halide::Var> at = axis_vars(rows);
      positions.func(at) = result_.sorting->second(concatenated(Exprs{0}, Exprs(at.begin(), at.end())));
    }
    const Func values =
        arranged(value(kernel_.steps[id].operands[1]), concatenated(varying_[id], {roles.along}));
    return use("gather")(values, arranged(positions, varying_[id]), length);
  }

  Func define(const step::Shift& shift, StepId id) {
    Exprs starts(varying_[id].size(), 0), strides(varying_[id].size(), 1);
    starts[dimension_of(id, shift.axis)] = size(shift.start);
    strides[dimension_of(id, shift.axis)] = size(shift.stride);
    return use("slice")(operand(id, 0), starts, strides);
  }

  Func define(const step::Inside& inside, StepId /*id*/) const { return use("inside")(size(inside.extent)); }

  Func define(const step::Edge& edge, StepId id) {
    return use("edge")
        .set("dimension", dimension_of(id, edge.axis))
        .set("may_be_empty", edge.is_guard && options_.may_be_empty)(operand(id, 0), size(edge.extent));
  }

  static Func define(const step::Scatter& /*step*/, StepId /*id*/) { unreachable("a scatter is stored"); }
  static Func define(const step::Scores& /*step*/, StepId /*id*/) { unreachable("only a GPU has attention"); }
  static Func define(const step::Attend& /*step*/, StepId /*id*/) { unreachable("only a GPU has attention"); }

  Func reduction(Instance generator, StepId id, const std::vector<Value>& operands,
                 const Expr& first_extent = {}) {
    const bool sums_blocks = kernel_.kind() == KernelKind::dot && !kernel_.steps[id].is<step::Dot>();
    Axes reduced = sums_blocks ? kernel_.block_axes() : kernel_.depth_axes();
    if (options_.first_reduced) {
      std::erase(reduced, *options_.first_reduced);
      reduced.push_back(*options_.first_reduced);
    }
    const ReductionLayout& layout = options_.layout;
    generator.set("lanes", layout.lanes)
        .set("vectors", layout.vectors)
        .set("block", layout.block)
        .set("run", layout.run)
        .set("shift_tail", layout.shift_tail);
    for (const Value& each : operands) generator.give(arranged(each, concatenated(varying_[id], reduced)));
    Exprs counts = extents(reduced);
    if (first_extent.defined()) counts[0] = ir::simplify(first_extent);
    Func func = generator(counts);
    result_.reductions.emplace(id, generator.stages());
    return func;
  }

  void define_output() {
    const Axes axes = with_rows_joined(stored_axes(kernel_));
    const std::vector<Halide::Var> at = axis_vars(axes);
    Exprs values;
    for (const Store& store : kernel_.stores) {
      Expr& stored = values.emplace_back(arranged(value(store.step), axes)(at));
      if (options_.joined.empty()) continue;
      Affine rows{0, Shape(kernel_.rank())};
      for (const int axis : options_.joined) rows.strides[axis] = store.address.strides[axis];
      const Expr distance =
          arranged(strided(use("iota")(), rows), axes)(at) - Halide::Var(axis_name(options_.joined.back()));
      stored = ir::Call::make(stored.type(), displaced, {stored, distance}, ir::Call::PureExtern);
    }
    result_.output = {Func("output"), axes};
    result_.output.func(at) = Halide::Tuple(values);
  }

  /// The generator's result is the output itself, since it is updated in place.
  void define_updates() {
    const Step& step = kernel_.steps[kernel_.stores[0].step];
    const Axes reduced = kernel_.reduced_axes();
    const Axes all = concatenated(kernel_.kept_axes(), reduced);
    const Func terms = arranged(value(step.operands[0]), all);
    const step::Scatter& scatter = *step.as<step::Scatter>();
    const std::string_view op = scatter.combine ? to_text(*scatter.combine) : "replace";
    const Func indices = arranged(value(step.operands[1]), reduced);
    result_.output = {use("scatter").set("op", op)(terms, indices, extents(reduced), size(scatter.extent)),
                      concatenated(kernel_.kept_axes(), {indexed_axis})};
  }

  void lay_out_stores() {
    std::vector<Halide::OutputImageParam> buffers = result_.output.func.output_buffers();
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Store& store = kernel_.stores[i];
      const auto* scatter = kernel_.steps[store.step].as<step::Scatter>();
      auto& dimensions = result_.stores.emplace_back();
      for (const int axis : reversed(result_.output.axes)) {
        dimensions.push_back(
            axis == indexed_axis ? ComposedKernel::Dimension{scatter->extent, scatter->stride}
            : is_joined(axis)
                ? ComposedKernel::Dimension{kernel_.extent_of(options_.joined), 1}
                : ComposedKernel::Dimension{kernel_.axes[axis].extent, store.address.strides[axis]});
        auto dimension = buffers[i].dim(result_.output.dimension(axis));
        dimension.set_stride(size(dimensions.back().stride));
        // Halide gives the other elements of a tuple the bounds of the first.
        if (i == 0) dimension.set_bounds(0, size(dimensions.back().extent));
      }
    }
  }

  const Kernel& kernel_;
  const ComposeOptions& options_;
  Halide::Target target_;
  std::vector<Axes> varying_;
  std::vector<StepId> summed_;  ///< What a dot's overhanging tiles compute.
  ComposedKernel result_;
};

}  // namespace

ComposedKernel compose(const Kernel& kernel, const ComposeOptions& options, const Halide::Target& target) {
  return Composer(kernel, options, target).run();
}

StepFormula::StepFormula(const Kernel& kernel, StepId id, const Halide::Target& target)
    : operands_(kernel.steps[id].operands), value_(Composer(kernel, {.quick_forms = false}, target).run(id)) {
  const std::vector<ir::Function> last = {ir::Function(value_.as<ir::Call>()->func)};
  std::map<std::string, ir::Function> all = ir::build_environment(last);
  const std::vector<std::string> order = ir::topological_order(last, all);
  for (const std::string& name : std::views::reverse(order)) {
    all.at(name).lock_loop_levels();
    value_ = ir::inline_function(value_, all.at(name));
  }
}

Expr StepFormula::operator()(const Exprs& point, const Exprs& operands, const Read& read) const {
  std::map<std::string, Expr> names;
  for (int axis = 0; axis < std::ssize(point); ++axis) names[axis_name(axis)] = point[axis];
  for (size_t i = 0; i < operands_.size(); ++i) names[step_name(operands_[i])] = operands[i];
  return rewrite_each<ir::Call>(ir::substitute(names, value_), [&](const ir::Call& call) {
    return call.call_type == ir::Call::Image ? read(call.type, std::stoi(call.name.substr(1)), call.args[0])
                                             : Expr();
  });
}

}  // namespace primfuse
