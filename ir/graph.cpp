#include "ir/graph.h"

#include <algorithm>
#include <set>

#include "ir/facts.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

/// Puts the dims among an op's attributes in canonical form, so that equal ops compare equal.
void canonicalize(Op& op, const Constraints& shapes) {
  std::visit(
      [&](auto& typed) {
        if constexpr (requires { typed.shape; }) typed.shape = shapes.canonical(typed.shape);
        if constexpr (requires { typed.starts; }) typed.starts = shapes.canonical(typed.starts);
        if constexpr (requires { typed.count; }) typed.count = shapes.canonical(typed.count);
        if constexpr (requires { typed.size; }) typed.size = shapes.canonical(typed.size);
        if constexpr (requires { typed.before; }) {
          typed.before = shapes.canonical(typed.before);
          typed.after = shapes.canonical(typed.after);
        }
        if constexpr (requires { typed.extent; }) typed.extent = shapes.canonical(typed.extent);
      },
      op);
  if (auto* full = std::get_if<Full>(&op)) {
    if (auto* dim = std::get_if<Dim>(&full->value)) *dim = shapes.canonical(*dim);
  }
}

TensorType with_pinned_dims(TensorType type, const Bindings& bindings) {
  const auto pinned = [&](const Dim& factor) -> std::optional<Dim> {
    const auto bound = bindings.dims.find(factor.atom()->name);
    if (factor.atom()->kind != Atom::Kind::symbol || bound == bindings.dims.end()) return std::nullopt;
    return bound->second.low == bound->second.high ? std::optional<Dim>(bound->second.low) : std::nullopt;
  };
  for (Dim& extent : type.shape) extent = substitute(extent, pinned);
  return type;
}

/// Bytes fold to i16 and i32, as a zero point or the sum of a column's codes does.
bool is_weight(const Node& node) {
  const DType dtype = node.type.dtype;
  return node.is<Constant>() && (is_real(dtype) || (is_integer(dtype) && byte_size(dtype) <= 4));
}

/// The elements of any other tensor are limited only if it is stored, which the plan decides.
void check_limits(const Node& node) {
  const TensorType& type = node.type;
  if (type.rank() > max_rank) fail("a tensor may have {} axes, and {} has more", max_rank, type);
  const auto too_large = [](const Dim& count) { return count.range().low > max_extent; };
  if (std::ranges::any_of(type.shape, too_large))
    fail("an axis may have {} elements, and one of {} has more", max_extent, type);
  if (too_large(element_count(type.shape)) && node.is<Input>())
    fail("a tensor in memory may have {} elements, and {} has more", max_extent, type);
}

}  // namespace

Node renumbered(Node node, const std::function<NodeId(NodeId)>& new_id) {
  for (NodeId& id : node.operands) id = new_id(id);
  for (NodeId& id : node.derivative_sources) id = new_id(id);
  return node;
}

Shape Tensor::shape() const { return graph_->constraints().canonical(node().type.shape); }

Dim Tensor::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("{} has no axis {}", type(), axis);
  return graph_->constraints().canonical(node().type.shape[axis < 0 ? axis + rank() : axis]);
}

std::optional<std::vector<Dim>> Tensor::data() const {
  return node().facts.provisos.empty() ? sizes() : std::nullopt;
}

std::optional<std::vector<Dim>> Tensor::sizes() const {
  const Facts& facts = node().facts;
  if (!facts.data) return std::nullopt;
  Constraints& shapes = graph_->constraints();
  for (const Facts::Proviso& proviso : facts.provisos) {
    const auto message = [&] {
      return fmt::format("the size {} overflows the type that holds it", proviso.value);
    };
    shapes.require(Constraint::Kind::at_most, proviso.range.low, proviso.value, message);
    shapes.require(Constraint::Kind::at_most, proviso.value, proviso.range.high, message);
  }
  return shapes.canonical(*facts.data);
}

Graph::Graph(std::string name, Bindings bindings) : name_(std::move(name)), bindings_(std::move(bindings)) {}

Graph Graph::empty_like(const Graph& other) {
  Graph graph(other.name_, other.bindings_);
  graph.dim_names_ = other.dim_names_;
  graph.input_dims_ = other.input_dims_;
  graph.last_stage_ = other.last_stage_;
  graph.constraints_ = other.constraints_;
  graph.hides_weights_ = other.hides_weights_;
  graph.is_differentiable_ = false;
  for (const auto& [name, value] : other.bindings_.constants) {
    if (std::ranges::count(other.input_names_, name) != 0) graph.input_names_.push_back(name);
  }
  return graph;
}

Graph Graph::region_within(const Graph& outer) {
  Graph graph("region");
  graph.constraints_ = outer.constraints_;
  graph.last_stage_ = outer.last_stage_;
  graph.hides_weights_ = outer.hides_weights_;
  return graph;
}

Graph::Trial::~Trial() {
  if (!graph_) return;
  while (graph_->size() > size_) graph_->nodes_.pop_back();
  graph_->dim_names_.resize(dim_names_);
  graph_->constraints_ = std::move(constraints_);
}

Dim Graph::dim(const std::string& name) {
  if (std::ranges::count(dim_names_, name) == 0) dim_names_.push_back(name);
  const auto bound = bindings_.dims.find(name);
  return Dim::symbol(name, bound == bindings_.dims.end() ? Range{} : bound->second);
}

Dim Graph::input_dim(const std::string& name) {
  Dim value = dim(name);
  if (!value.constant()) input_dims_.emplace(inputs_.size(), value);
  return value;
}

AtomPtr Graph::new_found_dim(int64_t least, std::optional<Dim> most) {
  std::string name = found_name_;
  for (int copy = 2; std::ranges::count(dim_names_, name) != 0; ++copy)
    name = fmt::format("{}_{}", found_name_, copy);
  dim_names_.push_back(name);
  Range range{std::max(least, -max_extent), most ? std::min(most->range().high, max_extent) : max_extent};
  if (const auto bound = bindings_.dims.find(name); bound != bindings_.dims.end()) {
    range = {std::max(range.low, bound->second.low), std::min(range.high, bound->second.high)};
    most = min(most.value_or(max_extent), range.high);
  }
  if (range.low > range.high)
    fail("the dim {} must be {} at least, and {} at most", quoted_if_needed(name), range.low, range.high);
  return std::make_shared<const Atom>(
      Atom{.kind = Atom::Kind::symbol,
           .name = std::move(name),
           .range = range,
           .finding = std::make_shared<const Finding>(Finding{++last_stage_, std::move(most)})});
}

Tensor Graph::input(const std::string& name, const TensorType& type) {
  if (std::ranges::count(input_names_, name) != 0) fail("two inputs are called {}", quoted_if_needed(name));
  input_names_.push_back(name);
  if (const auto bound = bindings_.constants.find(name); bound != bindings_.constants.end()) {
    return bound_input(name, type, bound->second);
  }
  const TensorType declared = with_pinned_dims(type, bindings_);
  const Tensor value = add(Input{name, declared});
  inputs_.push_back({name, value.id(), declared});
  return value;
}

Tensor Graph::bound_input(const std::string& name, const TensorType& type, const Array& value) {
  const auto message = [&] {
    return fmt::format("the input {} is {}, but its constant is {}", quoted_if_needed(name), type,
                       value.type());
  };
  // .npy has no bf16, so it travels as f32.
  const bool stands_in = type.dtype == DType::bf16 && value.dtype() == DType::f32;
  if ((value.dtype() != type.dtype && !stands_in) || value.type().rank() != type.rank())
    fail("{}", message());
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim& extent = type.shape[axis];
    const int64_t actual = value.shape()[axis];
    if (!extent.atom() || extent.atom()->kind != Atom::Kind::symbol) {
      constraints_.require(Constraint::Kind::equal, with_pinned_dims(type, bindings_).shape[axis], actual,
                           message);
      continue;
    }
    constraints_.pin(extent, actual, message);
    const std::string& symbol = extent.atom()->name;
    if (std::ranges::count(dim_names_, symbol) == 0) dim_names_.push_back(symbol);
    bindings_.dims[symbol] = {actual, actual};
  }
  for (Port& port : inputs_) port.type = with_pinned_dims(port.type, bindings_);
  return add(Constant{value.cast(type.dtype)});
}

void Graph::output(const std::string& name, Tensor value) {
  invariant(&value.graph() == this, "an output belongs to its graph");
  outputs_.push_back({name, value.id(), value.type()});
}

Tensor Graph::add(Op op, std::span<const Tensor> operands) {
  Node node{std::move(op), {}, {}, {}, constraints_.origin()};
  std::vector<TensorType> types;
  for (const Tensor& operand : operands) {
    if (&operand.graph() != this) fail("{} got a tensor of another graph", name_of(node.op));
    node.operands.push_back(operand.id());
    types.push_back(operand.type());
  }
  node.type = std::visit([&](const auto& typed) { return typed.infer(types, constraints_); }, node.op);
  node.type.shape = constraints_.canonical(node.type.shape);
  check_limits(node);
  canonicalize(node.op, constraints_);
  if (!hides_weights_ || !is_weight(node)) node.facts = infer_facts(node.op, operands, node.type);
  node.facts.widens_weights = !node.facts.uniform && widens_weights(node, operands);
  if (node.is<Draw>()) ++draws_;
  return adopt(std::move(node));
}

void Graph::state_derivative(const Tensors& sources, std::shared_ptr<const Derivative> derivative) {
  if (!is_differentiable_) return;
  Node& node = nodes_.back();
  node.derivative = std::move(derivative);
  node.derivative_sources.clear();
  for (const Tensor& source : sources) node.derivative_sources.push_back(source.id());
}

Tensor Graph::adopt(Node node) {
  if (++nodes_made_ > max_graph_nodes)
    fail("a graph may decompose into {} nodes, and this one has more", max_graph_nodes);
  nodes_.push_back(std::move(node));
  return {*this, size() - 1};
}

Graph::Results Graph::add_composite(Composite call, std::span<const Tensor> operands,
                                    const std::function<Results()>& trace) {
  const int before = size(), draws_before = draws_;
  Results all_traced = trace();
  if (draws_ > draws_before || !found_dims_of(*this, before).empty()) return all_traced;
  std::vector<Facts> facts;
  call.results.clear();
  for (const std::optional<Tensor>& traced : all_traced) {
    call.results.push_back(traced ? std::optional(traced->type()) : std::nullopt);
    facts.push_back(traced ? traced->node().facts : Facts{});
  }
  nodes_.erase(nodes_.begin() + before, nodes_.end());

  const Tensor parent = add(call, operands);
  Results results(call.results.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!call.results[i]) continue;
    results[i] = add(Result{i, *call.results[i]}, {{parent}});
    nodes_.back().facts = facts[i];
  }
  return results;
}

std::vector<Dim> Graph::free_dims() const {
  std::vector<Dim> symbols;
  std::set<Dim, DimOrder> seen;
  const auto collect = [&](const Dim& atom) {
    if (atom.atom()->kind == Atom::Kind::symbol && seen.insert(atom).second) symbols.push_back(atom);
    return std::nullopt;
  };
  for (size_t i = 0; i <= inputs_.size(); ++i) {
    for (auto [given, end] = input_dims_.equal_range(i); given != end; ++given)
      substitute(with_pinned_dims({DType::i64, {given->second}}, bindings_).shape[0], collect);
    for (const Dim& extent : i < inputs_.size() ? inputs_[i].type.shape : Shape{})
      substitute(extent, collect);
  }
  return symbols;
}

void Graph::check_bindings_used() const {
  const auto check = [](std::string_view flag, std::string_view what, const std::string& name,
                        const std::vector<std::string>& known) {
    if (std::ranges::count(known, name) != 0) return;
    throw UsageError(fmt::format("{} {}: the model has no such {}; it has {}", flag, name, what,
                                 known.empty() ? "none" : joined(known)));
  };
  for (const auto& [name, range] : bindings_.dims) check("--dim", "dim", name, dim_names_);
  for (const auto& [name, value] : bindings_.constants) check("--const", "input", name, input_names_);
}

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<NodeId> roots;
  for (const Port& port : graph.outputs()) roots.push_back(port.node);
  return live_nodes(graph, roots);
}

std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& roots) {
  std::vector<bool> live(graph.size());
  for (const Port& port : graph.inputs()) live[port.node] = true;
  for (const NodeId root : roots) live[root] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (defines_dims(graph, id)) live[id] = true;
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }
  return live;
}

Graph rebuild(const Graph& graph, const Rewrite& rewrite) {
  Graph result = Graph::empty_like(graph);
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> renamed(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    const Node& node = graph[id];
    Tensors operands;
    for (const NodeId operand : node.operands) operands.emplace_back(result, renamed[operand]);
    renamed[id] = result.with_origin(node.origin, [&] {
      const auto* input = node.as<Input>();
      return (input ? result.input(input->label, input->type) : rewrite(result, id, operands)).id();
    });
  }
  for (const Port& port : graph.outputs()) result.output(port.name, {result, renamed[port.node]});
  return result;
}

}  // namespace primfuse
