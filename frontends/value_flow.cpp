#include "frontends/value_flow.h"

#include <algorithm>
#include <map>
#include <utility>

#include "decomp/rules.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

std::string_view kind_of(const ModelValue& value) {
  constexpr std::string_view kinds[] = {"an empty optional", "a tensor", "a sequence"};
  return kinds[value.index()];
}

Tensors parts_of(const ModelValue& value) {
  if (const auto* list = std::get_if<Sequence>(&value)) return list->parts;
  return std::holds_alternative<Tensor>(value) ? Tensors{std::get<Tensor>(value)} : Tensors{};
}

Tensors parts_of(const ModelValues& values) {
  Tensors parts;
  for (const ModelValue& value : values) parts = concatenated(parts, parts_of(value));
  return parts;
}

/// Values of the kinds of `like`, and then any parts that are left. The tensors in `like` may be gone.
ModelValues from_parts(ModelValues like, const Tensors& parts) {
  auto next = parts.begin();
  for (ModelValue& value : like) {
    if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = *next++;
    if (auto* list = std::get_if<Sequence>(&value))
      std::ranges::generate(list->parts, [&] { return *next++; });
  }
  like.insert(like.end(), next, parts.end());
  return like;
}

/// What is known of a value after the branch that made it has ended.
struct Outline {
  explicit Outline(const ModelValue& value) : kind(kind_of(value)), parts(types_of(parts_of(value))) {
    if (const auto* list = std::get_if<Sequence>(&value)) layout = list->layout;
  }

  bool fits(const Outline& other) const {
    const auto alike = [](const TensorType& a, const TensorType& b) {
      return a.dtype == b.dtype && a.rank() == b.rank();
    };
    return kind == other.kind && layout == other.layout && std::ranges::equal(parts, other.parts, alike);
  }
  bool is_tensor() const { return !layout && !parts.empty(); }
  std::string text() const { return is_tensor() ? fmt::format("{}", parts[0]) : std::string(kind); }

  std::string_view kind;
  std::vector<TensorType> parts;
  std::optional<Sequence::Layout> layout;
};

/// The tracing must start anew, with what it has learned.
struct TraceAgain : std::exception {};

class Brancher {
 public:
  using Branches = std::array<std::function<ModelValues()>, 2>;
  Brancher(Tensor condition, const Branches& branches, const BranchOptions& options)
      : condition_(condition), branches_(branches), options_(options) {}

  ModelValues run() {
    try {
      Graph::Trial trial(graph_);
      const Tensors parts = if_else(condition_, [&] { return trace(0); }, [&] { return trace(1); });
      trial.keep();
      return from_parts(last_, parts);
    } catch (const TraceAgain&) {
      return run();
    } catch (const CannotRun& failure) {
      require_truth(failure.side == 1 ? condition_ : call("logical_not", condition_),
                    fmt::format("cannot go on if the condition is {}: {}", failure.side == 0, failure.why));
      return branches_[1 - failure.side]();
    }
  }

 private:
  struct CannotRun : std::exception {
    CannotRun(int branch, std::string reason) : side(branch), why(std::move(reason)) {}

    int side;
    std::string why;
  };

  Tensors trace(int side) {
    try {
      last_ = branches_[side]();
    } catch (const Error& error) {
      if (error.is_conflict() || options_.any_error_is_the_models) throw CannotRun{side, error.what()};
      throw;
    }
    for (const auto& [i, adapt] : adapters_) last_.at(i) = adapt(last_.at(i));
    const std::vector<Outline> outlines(last_.begin(), last_.end());
    if (side == 0) first_ = outlines;
    if (side == 1) reconcile(outlines);
    return parts_of(last_);
  }

  void reconcile(const std::vector<Outline>& second) {
    if (first_.size() != second.size())
      fail("one branch gives {} results and the other {}", first_.size(), second.size());
    const size_t known = adapters_.size();
    for (size_t i = 0; i < second.size(); ++i) {
      const Outline &a = first_[i], &b = second[i];
      if (a.fits(b)) continue;
      const Adapter adapter = adapters_.contains(i) ? nullptr : adapter_for(a, b);
      if (!adapter) {
        throw BranchesDiffer{
            fmt::format("result {} is {} in one branch and {} in the other", i + 1, a.text(), b.text())};
      }
      adapters_[i] = adapter;
    }
    if (adapters_.size() > known) throw TraceAgain{};
  }

  using Adapter = std::function<ModelValue(const ModelValue&)>;

  Adapter adapter_for(const Outline& a, const Outline& b) const {
    if (a.layout && b.layout) {
      if (a.layout->hidden_front != b.layout->hidden_front)
        throw ReadsHiddenItems{a.layout->hidden_front ? a.layout->hidden_front : b.layout->hidden_front};
      ItemPacking packing;
      packing.include(*a.layout, a.parts);
      packing.include(*b.layout, b.parts);
      packing.forget_dims_after(outer_stage_);
      return [this, packing](const ModelValue& list) { return packing.pack(graph_, sequence_in(list)); };
    }
    if (!options_.lifts_ranks || !a.is_tensor() || !b.is_tensor()) return nullptr;
    const Shape higher = std::max(a.parts[0].shape, b.parts[0].shape,
                                  [](const Shape& x, const Shape& y) { return x.size() < y.size(); });
    return [this, higher](const ModelValue& x) { return lifted(tensor_in(x), higher); };
  }

  /// To the other branch's shape if that only has more extents of 1 here, as after a squeeze.
  Tensor lifted(Tensor x, const Shape& higher) const {
    if (x.rank() == std::ssize(higher)) return x;
    const auto without_ones = [](Shape shape) {
      std::erase(shape, 1);
      return shape;
    };
    const Shape other = graph_.constraints().canonical(higher);
    const bool is_squeezed = without_ones(other) == without_ones(x.shape());
    return call("reshape", x,
                is_squeezed ? other : concatenated(Shape(higher.size() - x.rank(), 1), x.shape()), true);
  }

  Tensor condition_;
  const Branches& branches_;
  const BranchOptions& options_;
  Graph& graph_ = condition_.graph();
  int outer_stage_ = graph_.last_stage();
  std::vector<Outline> first_;
  ModelValues last_;
  std::map<size_t, Adapter> adapters_;
};

/// Takes each sequence to be one that the body only appends to, until it shows otherwise.
class Repeater {
 public:
  Repeater(Graph& graph, const LoopControl& control, const ModelValues& initial, const ValueBody& body)
      : graph_(graph), control_(control), initial_(initial), body_(body), lists_(initial.size()) {}

  ModelValues run() {
    try {
      Graph::Trial trial(graph_);
      const ModelValues results = trace_loop();
      trial.keep();
      return results;
    } catch (const ReadsHiddenItems& read) {
      const auto own =
          std::ranges::find(lists_, read.hidden_front, [](const List& list) -> const void* { return &list; });
      if (own == lists_.end()) throw;
      own->is_carried = true;
      own->packing.include(sequence_in(initial_[own - lists_.begin()]));
    } catch (const TraceAgain&) {  // NOLINT(bugprone-empty-catch): a packing has changed.
    }
    return run();
  }

 private:
  struct List {
    bool is_carried = false;
    ItemPacking packing;
    std::optional<size_t>
        stack;  ///< Unless it is carried: which of the loop's last results has its new items.
  };

  ModelValues trace_loop() {
    ModelValues start = initial_;
    for (size_t i = 0; i < start.size(); ++i) {
      if (auto* list = std::get_if<Sequence>(&start[i]))
        *list = lists_[i].is_carried ? lists_[i].packing.pack(graph_, *list)
                                     : Sequence{{}, {.hidden_front = &lists_[i]}};
    }
    Tensors parts = loop(graph_, control_, parts_of(start), {}, [&](const Iteration& at) {
      return iterate(at.index, from_parts(start, at.carried));
    });
    const Tensors stacks(parts.end() - stack_count_, parts.end());
    parts.erase(parts.end() - stack_count_, parts.end());
    ModelValues results = from_parts(start, parts);
    for (size_t i = 0; i < start.size(); ++i) {
      if (lists_[i].is_carried || !std::holds_alternative<Sequence>(start[i])) continue;
      results[i] = initial_[i];
      if (const auto stack = lists_[i].stack)
        results[i] =
            appended(sequence_in(initial_[i]), Sequence::of_slices(call("flatten", stacks[*stack], 0, 1)));
    }
    return results;
  }

  Tensors iterate(Tensor index, const ModelValues& carried) {
    ModelValues next = body_(index, carried);
    if (next.size() < carried.size())
      fail("the body must give the {} carried values, got {}", carried.size(), next.size());
    Tensors stacks;
    for (size_t i = 0; i < next.size(); ++i) {
      if (i >= carried.size()) {
        tensor_in(next[i]);
      } else if (next[i].index() != carried[i].index()) {
        fail("a carried value must keep its kind, but {} becomes {}", kind_of(carried[i]), kind_of(next[i]));
      } else if (auto* list = std::get_if<Sequence>(&next[i])) {
        const Sequence& before = sequence_in(carried[i]);
        if (list->layout.hidden_front != before.layout.hidden_front)
          throw ReadsHiddenItems{before.layout.hidden_front ? before.layout.hidden_front
                                                            : list->layout.hidden_front};
        *list =
            lists_[i].is_carried ? repacked(*list, lists_[i].packing) : set_aside(*list, lists_[i], stacks);
      }
    }
    stack_count_ = std::ssize(stacks);
    return concatenated(parts_of(next), stacks);
  }

  Sequence repacked(const Sequence& next, ItemPacking& packing) {
    const ItemPacking before = packing;
    packing.include(next);
    packing.forget_dims_after(outer_stage_);
    if (packing != before) throw TraceAgain{};
    return packing.pack(graph_, next);
  }

  /// The loop stacks the new items, if each iteration gives as many of the same shape.
  Sequence set_aside(const Sequence& added, List& list, Tensors& stacks) {
    list.stack.reset();
    if (added.parts.empty()) return {};
    ItemPacking packing;
    packing.include(added);
    const Sequence packed = packing.pack(graph_, added);
    if (packed.layout.form != Sequence::Form::slices || stage_of(packed.parts[0].shape()) > outer_stage_)
      throw ReadsHiddenItems{&list};
    list.stack = stacks.size();
    stacks.push_back(packed.parts[0]);
    return {};
  }

  Graph& graph_;
  const LoopControl& control_;
  const ModelValues& initial_;
  const ValueBody& body_;
  int outer_stage_ = graph_.last_stage();
  std::vector<List> lists_;  ///< For each carried value, though only sequences use it.
  ptrdiff_t stack_count_ = 0;
};

}  // namespace

Tensor tensor_in(const ModelValue& value) {
  if (!std::holds_alternative<Tensor>(value)) fail("needs a tensor, got {}", kind_of(value));
  return std::get<Tensor>(value);
}

Tensors tensors_in(const ModelValues& values) {
  Tensors tensors;
  for (const ModelValue& value : values) tensors.push_back(tensor_in(value));
  return tensors;
}

const Sequence& sequence_in(const ModelValue& value) {
  if (!std::holds_alternative<Sequence>(value)) fail("needs a sequence, got {}", kind_of(value));
  return std::get<Sequence>(value);
}

ModelValues branch_on(Tensor condition, const std::array<std::function<ModelValues()>, 2>& branches,
                      const BranchOptions& options) {
  const std::optional<bool> known = known_truth(condition);
  return known ? branches[*known ? 0 : 1]() : Brancher(condition, branches, options).run();
}

ModelValues repeat(Graph& graph, const LoopControl& control, const ModelValues& initial,
                   const ValueBody& body) {
  return Repeater(graph, control, initial, body).run();
}

}  // namespace primfuse
