#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "ir/formula.h"
#include "ir/ops.h"

namespace primfuse {

/// A node's position in its graph. Operands come before their users.
using NodeId = int;

/// With those that its composites decompose into. Large models have some tens of thousands.
inline constexpr int max_graph_nodes = 1'000'000;

/// What is known of a tensor's elements at compile time.
struct Facts {
  /// Every element in row-major order, for a small tensor whose elements are all exactly these integers.
  std::optional<std::vector<Dim>> data;
  /// The one value that all elements have.
  std::optional<Scalar> uniform;
  /// Every element of a small real tensor that follows from the dims.
  std::optional<std::vector<Formula>> formulas;
  /// In the place of `data`, where only some elements are known.
  std::optional<std::vector<std::optional<Dim>>> some_data;

  struct Proviso {
    Dim value;
    Range range;
    bool operator==(const Proviso&) const = default;
  };
  /// `data` and `formulas` hold only where each of these values is in its range, as when a product of dims
  /// was cast to i32.
  std::vector<Proviso> provisos;

  /// The elements are views and cheap elementwise ops of constants, of which one is cast to a wider type.
  /// Such a weight is stored narrow, and each kernel that reads it widens it again.
  bool widens_weights = false;
};

struct Derivative;

struct Node {
  Op op;
  std::vector<NodeId> operands;
  TensorType type;
  Facts facts;
  std::string origin;  ///< Where the user's model asked for it.
  /// If a rule has stated one, a gradient goes by it to these nodes, and not to the operands. No pass keeps
  /// it.
  std::shared_ptr<const Derivative> derivative;
  std::vector<NodeId> derivative_sources;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
};

/// The node for another graph, in which the nodes that it names have other ids.
Node renumbered(Node node, const std::function<NodeId(NodeId)>& new_id);

class Graph;
struct Subscript;

/// A handle to a node. It is valid until its graph moves or is destroyed.
class Tensor {
 public:
  Tensor(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const;

  /// These give dims in their canonical form under the graph's present constraints.
  TensorType type() const { return {dtype(), shape()}; }
  Shape shape() const;
  /// A negative axis counts from the end. Throws Error if there is no such axis.
  Dim dim(int axis) const;
  std::optional<std::vector<Dim>> data() const;
  /// The data, for use as sizes. Where it has provisos, they become checks at the library's entry.
  std::optional<std::vector<Dim>> sizes() const;

  DType dtype() const { return node().type.dtype; }
  int rank() const { return node().type.rank(); }
  std::optional<Scalar> uniform() const { return node().facts.uniform; }

  template <typename T>
  const T* producer_as() const {
    return node().as<T>();
  }
  Tensor operand(int position) const { return {*graph_, node().operands[position]}; }

  /// NumPy's indexing, as in `x[0]` or `x[{Span{1, -1}, new_axis}]`. It needs decomp/subscript.h.
  template <typename Items = std::vector<Subscript>>
  Tensor operator[](const Items& items) const {
    return subscript(*this, items);
  }

  /// Identity of the node, not equality of elements.
  bool same_as(const Tensor& other) const { return graph_ == other.graph_ && id_ == other.id_; }

 private:
  Graph* graph_;
  NodeId id_;
};

using Tensors = std::vector<Tensor>;

/// What the user fixed from outside the model. Graph::dim and Graph::input apply it.
struct Bindings {
  std::map<std::string, Range> dims;       ///< A range of one value pins the dim.
  std::map<std::string, Array> constants;  ///< Inputs that become constants.
};

/// An input or output of a graph.
struct Port {
  std::string name;
  NodeId node;
  TensorType type;  ///< An input's is as declared, so that every dim the caller passes appears.
};

/// A program in SSA form. Nodes are only appended; a pass builds a new graph.
class Graph {
 public:
  explicit Graph(std::string name = "model", Bindings bindings = {});
  /// A graph with the name, bindings and constraints of `other`, and no nodes.
  static Graph empty_like(const Graph& other);
  /// A graph with the constraints of `outer`, and nothing else.
  static Graph region_within(const Graph& outer);

  /// The symbol of this name, with its bounds, or its value if it is pinned.
  Dim dim(const std::string& name);
  /// A dim that the caller gives, though it need not be an extent of any input: a count of steps, for
  /// example.
  Dim input_dim(const std::string& name);
  /// A new found dim, which some op must then define. It has the bounds that the bindings give its name.
  AtomPtr new_found_dim(int64_t least, std::optional<Dim> most);
  /// The found dims of the graph and its regions have the stages from 1 to this, with gaps.
  int last_stage() const { return last_stage_; }
  /// Gives a constant if the bindings hold one of this name, whose extents then pin the dims of `type`.
  Tensor input(const std::string& name, const TensorType& type);
  void output(const std::string& name, Tensor value);
  /// Appends a node, with its type and facts inferred. Throws Error if the op rejects its operands.
  Tensor add(Op op, std::span<const Tensor> operands = {});

  /// From now on, here and in the graphs that are made like this one, a constant of reals or bytes has no
  /// facts. So no pass builds its value into a kernel.
  void hide_weights() { hides_weights_ = true; }
  bool hides_weights() const { return hides_weights_; }

  /// Whether a gradient may still be taken of the nodes that are added. A region then captures each real that
  /// it uses, where it would otherwise take a copy. This holds while a model is built, and not in a pass.
  bool is_differentiable() const { return is_differentiable_; }
  /// For the last node. decomp/gradients.h has the interface for rules.
  void state_derivative(const Tensors& sources, std::shared_ptr<const Derivative> derivative);

  /// Appends a node whose type and facts are already inferred, under these constraints.
  Tensor adopt(Node node);

  /// When it ends, the nodes and constraints that were added during its life are gone, unless it is kept.
  class Trial {
   public:
    explicit Trial(Graph& graph)
        : graph_(&graph),
          size_(graph.size()),
          dim_names_(graph.dim_names_.size()),
          constraints_(graph.constraints_) {}
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial();

    void keep() { graph_ = nullptr; }
    /// For found dims that live on in a region.
    void keep_dim_names() { dim_names_ = graph_->dim_names_.size(); }

   private:
    Graph* graph_;
    int size_;
    size_t dim_names_;
    Constraints constraints_;
  };

  /// Appends `call` and a Result for each result that is not empty. `trace` runs the call's rule on this
  /// graph to find the results' types and facts; its nodes are then dropped, and its constraints stay.
  /// A rule that finds a dim or draws a key would not do the same again, so its nodes stay in the call's
  /// place.
  using Results = std::vector<std::optional<Tensor>>;
  Results add_composite(Composite call, std::span<const Tensor> operands,
                        const std::function<Results()>& trace);

  /// Runs `build` with `origin` ("file:3: stack") on the nodes and constraints that it adds, and at the
  /// front of an Error that has none yet.
  template <typename Build>
  auto with_origin(std::string origin, Build&& build) {
    const OriginScope scope(constraints_, std::move(origin));
    try {
      return build();
    } catch (const Error& error) {
      if (error.has_origin() || constraints_.origin().empty()) throw;
      throw Error(constraints_.origin(), error.what(), error.is_conflict());
    }
  }

  /// Found dims are called so from now on, and then `name_2` and so on. Gives the name before.
  std::string name_found_dims(std::string name) { return std::exchange(found_name_, std::move(name)); }

  const std::string& name() const { return name_; }
  const Bindings& bindings() const { return bindings_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  /// The reference stays valid as nodes are added.
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  Constraints& constraints() { return constraints_; }
  const Constraints& constraints() const { return constraints_; }

  /// Those from `input_dim` that are not pinned, each with the number of inputs before it.
  const std::multimap<size_t, Dim>& input_dims() const { return input_dims_; }
  /// Those and the symbols of the inputs' types, in order of first appearance: what a caller must supply.
  std::vector<Dim> free_dims() const;
  /// Throws UsageError if a binding names a dim or an input that the graph never asked for.
  void check_bindings_used() const;

 private:
  friend class Differentiable;

  class OriginScope {
   public:
    OriginScope(Constraints& owner, std::string origin) : owner_(owner), outer_(owner.origin()) {
      owner.set_origin(std::move(origin));
    }
    OriginScope(const OriginScope&) = delete;
    OriginScope& operator=(const OriginScope&) = delete;
    ~OriginScope() { owner_.set_origin(std::move(outer_)); }

   private:
    Constraints& owner_;
    std::string outer_;
  };

  Tensor bound_input(const std::string& name, const TensorType& type, const Array& value);

  std::string name_;
  Bindings bindings_;
  std::vector<std::string> dim_names_, input_names_;
  std::multimap<size_t, Dim> input_dims_;
  std::deque<Node> nodes_;
  int nodes_made_ = 0;  ///< With those that were only traced.
  int last_stage_ = 0, draws_ = 0;
  std::string found_name_ = "found";
  bool hides_weights_ = false, is_differentiable_ = true;
  std::vector<Port> inputs_, outputs_;
  Constraints constraints_;
};

/// Makes a graph differentiable during its life.
class Differentiable {
 public:
  explicit Differentiable(Graph& graph)
      : graph_(graph), before_(std::exchange(graph.is_differentiable_, true)) {}
  Differentiable(const Differentiable&) = delete;
  Differentiable& operator=(const Differentiable&) = delete;
  ~Differentiable() { graph_.is_differentiable_ = before_; }

 private:
  Graph& graph_;
  bool before_;
};

inline const Node& Tensor::node() const { return (*graph_)[id_]; }

/// For each node, whether an output depends on it. Inputs always count, and so does what defines a found dim.
std::vector<bool> live_nodes(const Graph& graph);
/// The same for `roots` in place of the outputs.
std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& roots);

/// Gives the new graph's version of a node, whose operands are already there.
using Rewrite = std::function<Tensor(Graph& into, NodeId old, const Tensors& operands)>;
/// The frame of a pass: a new graph with the same ports, made by calling `rewrite` on each live node
/// but the inputs, in order and under the node's origin.
Graph rebuild(const Graph& graph, const Rewrite& rewrite);

}  // namespace primfuse
