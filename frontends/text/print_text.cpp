#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "decomp/decompose.h"
#include "frontends/npy.h"
#include "frontends/text/text.h"
#include "frontends/text/value_names.h"
#include "ir/found_dims.h"
#include "ir/named_sizes.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// Constants of more elements go to files, or are elided.
constexpr int64_t max_inline_size = 64;
/// Comments show the data of tensors up to this size.
constexpr size_t max_noted_size = 16;

template <typename Items>
std::string bracketed(const Items& items) {
  return fmt::format("[{}]", joined(items));
}

std::string inline_constant(const Array& array) {
  std::vector<Scalar> values;
  for (int64_t i = 0; i < array.size(); ++i) values.push_back(array.at(i));
  const std::string type = fmt::format("shape={}, dtype={}", bracketed(array.shape()), array.dtype());
  if (Array::of(array.dtype(), array.shape(), values) == array) {
    return fmt::format("prim.constant({}, {})", bracketed(values), type);
  }
  std::string hex;
  for (const std::byte byte : array.bytes()) hex += fmt::format("{:02x}", std::to_integer<int>(byte));
  return fmt::format("prim.constant_bytes(\"{}\", {})", hex, type);
}

/// The file is named by its contents, so that the texts of several stages can share a folder.
std::string saved_constant(const Array& array, const std::filesystem::path& folder) {
  const std::string_view bytes(reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size());
  const std::string name = fmt::format("{}_{}_{:016x}.npy", array.dtype(), joined(array.shape(), "x"),
                                       std::hash<std::string_view>()(bytes));
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) throw Error(folder.string(), error.message());
  write_npy(folder / name, array);
  return fmt::format("load(\"{}\"{})", name, array.dtype() == DType::bf16 ? ", dtype=bf16" : "");
}

class Printer {
 public:
  Printer(const Graph& graph, const PrintOptions& options)
      : Printer(graph, options, {graph, live_nodes(graph)}, "  ") {}

  std::string print() {
    text_ = "version 1\n\n";
    print_funcs_of(graph_);
    print_header();
    text_ += marker_for(0);
    print_body({});
    const auto define_sizes = [&](int stage) {
      const size_t end = text_.find(marker_for(stage).substr(indent_.size())),
                   start = text_.rfind('\n', end) + 1;
      text_.replace(start, text_.find('\n', end) + 1 - start,
                    sizes_->text(text_.substr(start, end - start), stage));
    };
    define_sizes(0);
    for (const AtomPtr& dim : found_dims_of(graph_)) define_sizes(dim->finding->stage);
    return text_ + "}\n";
  }

 private:
  Printer(const Graph& graph, const PrintOptions& options, text::ValueNames names, std::string indent)
      : graph_(graph),
        options_(options),
        rules_(options.rules ? *options.rules : standard_rules()),
        live_(live_nodes(graph)),
        names_(std::move(names)),
        indent_(std::move(indent)) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto* result = graph[id].as<Result>();
      if (result && live_[id]) results_[graph[id].operands[0]][result->index] = id;
    }
  }

  /// Holds the place of a stage's named sizes, which are all known only at the end.
  std::string marker_for(int stage) const { return fmt::format("{}{}{}\n", indent_, '\0', stage); }

  /// Prints the pending checks whose dims are all there.
  void print_checks() {
    std::erase_if(pending_checks_, [&](const Constraint& check) {
      if (pending_stages_.contains(check.stage())) return false;
      sizes_->add(check.a);
      sizes_->add(check.b);
      text_ += fmt::format("{}require {}, {}\n", indent_, check, quoted_text(check.message));
      return true;
    });
  }

  void print_found_dim(const AtomPtr& dim, const std::string& arguments) {
    if (pending_stages_.erase(dim->finding->stage) == 0) return;
    text_ += fmt::format("{}{} = dim({})\n", indent_, quoted_if_needed(dim->name), arguments);
    text_ += marker_for(dim->finding->stage);
    print_checks();
  }

  void print_found_extent(const FoundExtent& extent, NodeId value) {
    print_found_dim(extent.dim, fmt::format("shape({})[{}]", names_[value], extent.axis));
  }

  /// `given` are the checks that hold already. The extents of a loop's carried values may be `changing`.
  void print_body(const std::vector<Constraint>& given, const FoundExtents& changing = {}) {
    pending_checks_ = graph_.constraints().checks_beyond(given);
    for (const AtomPtr& dim : found_dims_of(graph_)) pending_stages_.insert(dim->finding->stage);
    for (const FoundExtent& extent : changing) pending_stages_.insert(extent.dim->finding->stage);
    print_checks();
    for (const FoundExtent& extent : changing)
      print_found_extent(extent, graph_.inputs()[1 + extent.value].node);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (!live_[id] || node.is<Input>() || node.is<Result>()) continue;
      if (const auto* find = node.as<Find>()) {
        print_found_dim(find->dim, spell(*find, node));
        continue;
      }
      print_statement(id);
      for (const FoundExtent& extent : found_extents_of(node.op))
        print_found_extent(extent, results_.at(id).at(extent.value));
    }
  }

  void print_funcs_of(const Graph& graph) {
    const std::vector<bool> live = live_nodes(graph);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!live[id]) continue;
      const auto* call = graph[id].as<Composite>();
      if (call && !is_shadowed(*call, rules_)) print_func_of(call->rule);
      for (const Graph* region : regions_of(graph[id].op)) print_funcs_of(*region);
    }
  }

  /// A rule that was written in .pf, after those that it calls.
  void print_func_of(const std::string& name) {
    const Rule* rule = rules_.find(name);
    if (!rule || rule->source.empty() || !printed_funcs_.insert(name).second) return;
    for (const std::string& callee : rule->callees) print_func_of(callee);
    text_ += rule->source + "\n\n";
  }

  void print_header() {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<std::string> bounds;
    for (size_t i = 0; i <= graph_.inputs().size(); ++i) {
      for (auto [dim, end] = graph_.input_dims().equal_range(i); dim != end; ++dim)
        inputs.push_back(fmt::format("{}: dim", dim->second));
      if (i < graph_.inputs().size())
        inputs.push_back(fmt::format("{}: {}", names_.port(graph_.inputs()[i]), graph_.inputs()[i].type));
    }
    for (const Port& port : graph_.outputs()) outputs.push_back(names_.port(port));
    for (const Dim& dim : graph_.free_dims()) {
      const Range range = dim.range();
      if (range != Range{}) bounds.push_back(fmt::format("{} in {}..{}", dim, range.low, range.high));
    }
    text_ += fmt::format("func {}({}) -> ({}){}{} {{\n", quoted_if_needed(graph_.name()), joined(inputs),
                         joined(outputs), bounds.empty() ? "" : " where ", joined(bounds));
  }

  void print_statement(NodeId id) {
    const Node& node = graph_[id];
    std::vector<std::string> targets;
    std::vector<std::string> notes;
    for (const auto& [slot, value] : results_.contains(id) ? results_.at(id) : Slots{{0, id}}) {
      targets.resize(slot, names_.unused());
      targets.push_back(names_[value]);
      notes.push_back(note(graph_[value]));
    }
    const std::string call = std::visit([&](const auto& op) { return spell(op, node); }, node.op);
    text_ += fmt::format("{}{} = {}  # {}\n", indent_, joined(targets), call, joined(notes));
  }

  /// The type, and the data where the statement does not show it.
  std::string note(const Node& node) const {
    std::string type = to_text(TensorType{node.type.dtype, canonical(node.type.shape)});
    const auto& data = node.facts.data;
    if (!data || data->size() > max_noted_size || node.is<Constant>() || node.is<Full>()) return type;
    return fmt::format("{} = {}", type, canonical(*data));
  }

  template <typename Dims>
  Dims canonical(const Dims& dims) const {
    Dims result = graph_.constraints().canonical(dims);
    sizes_->add(result);
    return result;
  }

  std::string operands(const Node& node) const {
    std::vector<std::string_view> names;
    for (const NodeId operand : node.operands) names.emplace_back(names_[operand]);
    return joined(names);
  }

  std::string primitive(const Node& node, std::string_view attributes) const {
    return fmt::format("prim.{}({}, {})", name_of(node.op), operands(node), attributes);
  }

  std::string spell(const Input&, const Node&) const { unreachable("an input is in the header"); }
  std::string spell(const Result&, const Node&) const { unreachable("a result is named by its call"); }

  std::string spell(const Draw&, const Node&) const { return "prim.draw()"; }

  /// The arguments of `dim`.
  std::string spell(const Find& op, const Node& node) const {
    const auto& most = op.dim->finding->most;
    return fmt::format("{}{}{}", operands(node),
                       op.dim->range.low == 0 ? "" : fmt::format(", at_least={}", op.dim->range.low),
                       most ? ", at_most=" + to_text(canonical(*most)) : "");
  }

  std::string spell(const Constant& op, const Node&) const {
    if (op.value.size() <= max_inline_size) return inline_constant(op.value);
    if (options_.folder) return saved_constant(op.value, *options_.folder);
    return fmt::format("elided(shape={}, dtype={})", bracketed(op.value.shape()), op.value.dtype());
  }

  std::string spell(const Full& op, const Node& node) const {
    const auto* dim = std::get_if<Dim>(&op.value);
    const std::string value = dim ? to_text(canonical(*dim)) : to_text(std::get<Scalar>(op.value));
    return fmt::format("prim.full({}, {}, {})", canonical(op.shape), value, node.type.dtype);
  }

  std::string spell(const Iota& op, const Node&) const {
    return fmt::format("prim.iota({})", canonical(op.extent));
  }

  std::string spell(const Elementwise& op, const Node& node) const {
    return fmt::format("prim.{}({})", op.op, operands(node));
  }

  std::string spell(const Cast& op, const Node& node) const { return primitive(node, to_text(op.to)); }
  std::string spell(const Reshape& op, const Node& node) const {
    return primitive(node, to_text(canonical(op.shape)));
  }
  std::string spell(const Expand& op, const Node& node) const {
    return primitive(node, to_text(canonical(op.shape)));
  }
  std::string spell(const Transpose& op, const Node& node) const {
    return primitive(node, bracketed(op.order));
  }
  std::string spell(const Gather& op, const Node& node) const {
    return primitive(node, fmt::format("axis={}{}", op.axis, op.clamps ? ", clamps=true" : ""));
  }

  std::string spell(const Slice& op, const Node& node) const {
    return primitive(node, fmt::format("starts={}, steps={}, shape={}", canonical(op.starts),
                                       bracketed(op.steps), canonical(op.shape)));
  }

  std::string spell(const Window& op, const Node& node) const {
    const Shape extents = canonical(Shape{op.count, op.size});
    return primitive(node, fmt::format("axis={}, count={}, size={}, stride={}, dilation={}", op.axis,
                                       extents[0], extents[1], op.stride, op.dilation));
  }

  std::string spell(const Pad& op, const Node& node) const {
    return primitive(node, fmt::format("before={}, after={}, value={}", canonical(op.before),
                                       canonical(op.after), op.value));
  }

  std::string spell(const Concat& op, const Node& node) const {
    return fmt::format("prim.concat([{}], axis={})", operands(node), op.axis);
  }

  std::string spell(const Reduce& op, const Node& node) const {
    return primitive(node, fmt::format("\"{}\", axes={}", op.op, bracketed(op.axes)));
  }

  std::string spell(const Dot& op, const Node& node) const {
    return primitive(node,
                     fmt::format("batch_rank={}, contracted_rank={}", op.batch_rank, op.contracted_rank));
  }

  std::string spell(const Bitcast& op, const Node& node) const { return primitive(node, to_text(op.to)); }

  std::string spell(const Scatter& op, const Node& node) const {
    const std::string combine = op.combine ? fmt::format(", op=\"{}\"", *op.combine) : "";
    return primitive(node, fmt::format("axis={}{}", op.axis, combine));
  }

  std::string spell(const Scan& op, const Node& node) const {
    return primitive(node, fmt::format("\"{}\", axis={}", op.op, op.axis));
  }

  std::string spell(const Sort& op, const Node& node) const {
    return fmt::format("prim.sort({}, count={}{})", names_[node.operands[0]], canonical(op.count),
                       node.operands.size() == 2 ? ", values=" + names_[node.operands[1]] : "");
  }

  std::string block(const Graph& region, const text::ValueNames& names,
                    const FoundExtents& changing = {}) const {
    Printer inner(region, options_, names, indent_ + "  ");
    inner.sizes_ = sizes_;
    inner.print_body(graph_.constraints().checks(), changing);
    std::vector<std::string> yields;
    for (const Port& port : region.outputs()) yields.push_back(names[port.node]);
    return fmt::format("{{\n{}{}yield {}\n{}}}", inner.text_, inner.indent_, joined(yields), indent_);
  }

  std::string spell(const If& op, const Node& node) const {
    const Graph& then = *op.then.graph;
    const Graph& otherwise = *op.otherwise.graph;
    const std::span<const NodeId> operands = node.operands;
    const std::string first = block(then, {then, names_, operands.subspan(1, then.inputs().size())});
    return fmt::format("if {} {} else {}", names_[operands[0]], first,
                       block(otherwise, {otherwise, names_, operands.last(otherwise.inputs().size())}));
  }

  std::string spell(const Loop& op, const Node& node) const {
    const Graph& body = *op.body.graph;
    const text::ValueNames names(body, names_, std::span(node.operands).subspan(op.carried + op.sliced));
    const auto input = [&](int position) { return names[body.inputs()[position].node]; };
    std::string header = "for " + input(0);
    if (op.control.trips) header += " in " + to_text(canonical(*op.control.trips));
    if (op.control.reversed) header += " reversed";
    for (int i = 0; i < op.carried + op.sliced; ++i) {
      header += fmt::format("{} {} {} {}", i == 0 ? " with" : ",", input(1 + i), i < op.carried ? "=" : "in",
                            names_[node.operands[i]]);
    }
    if (op.control.condition) header += " while " + input(1 + *op.control.condition);
    return header + ' ' + block(body, names, op.changing);
  }

  /// Required arguments go by position, and the others by name unless they have their defaults.
  std::string spell(const Composite& op, const Node& node) const {
    // Where a func has taken a standard rule's name, its in-place name still reaches that rule.
    const std::string name = is_shadowed(op, rules_) ? op.rule + '_' : op.rule;
    const Rule* rule = rules_.find(name);
    const bool declared =
        rule && std::ranges::equal(rule->parameters, op.arguments, {}, &Rule::Parameter::name,
                                   [](const auto& argument) { return argument.first; });
    std::vector<std::string> arguments;
    bool positional = declared;
    for (size_t i = 0; i < op.arguments.size(); ++i) {
      const auto& [name, argument] = op.arguments[i];
      const std::string value = spell_argument(argument, node);
      const std::optional<ArgValue> fallback = declared ? rule->parameters[i].fallback : std::nullopt;
      positional = positional && !fallback;
      const bool is_tensor = std::holds_alternative<Argument::Operand>(argument.value);
      if (fallback && !is_tensor && to_text(*fallback) == value) continue;
      arguments.push_back(positional ? value : fmt::format("{}={}", quoted_if_needed(name), value));
    }
    return fmt::format("{}({})", quoted_if_needed(name), joined(arguments));
  }

  std::string spell_argument(const Argument& argument, const Node& node) const {
    const auto list = [&](const Argument::List& items) {
      std::vector<std::string> spelled;
      for (const Argument& item : items) spelled.push_back(spell_argument(item, node));
      return bracketed(spelled);
    };
    // A number is read back as f64, so a narrower real needs the digits of that.
    const auto number = [](Scalar x) { return to_text(is_real(x.dtype()) ? x.cast(DType::f64) : x); };
    return std::visit(
        Overloaded{[](Argument::None) { return std::string("none"); },
                   [&](Argument::Operand operand) { return names_[node.operands[operand.position]]; },
                   [&](const Dim& dim) { return to_text(canonical(dim)); },
                   [](DType dtype) { return std::string(to_text(dtype)); },
                   [](const std::string& text) { return quoted_text(text); }, number, list},
        argument.value);
  }

  /// The live Result nodes of a composite or a region, by their index.
  using Slots = std::map<int, NodeId>;

  const Graph& graph_;
  const PrintOptions& options_;
  const Rules& rules_;
  std::vector<bool> live_;
  text::ValueNames names_;
  std::string indent_;
  std::map<NodeId, Slots> results_;
  std::vector<Constraint> pending_checks_;
  std::set<int> pending_stages_;
  std::set<std::string> printed_funcs_;
  std::shared_ptr<SizeDefinitions> sizes_ = std::make_shared<SizeDefinitions>();  ///< Shared with regions.
  std::string text_;
};

}  // namespace

std::string print_text(const Graph& graph, const PrintOptions& options) {
  return Printer(graph, options).print();
}

}  // namespace primfuse
