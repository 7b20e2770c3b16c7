// If, Loop and Scan.

#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/found_dims.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

constexpr int64_t max_unrolled_trips = 1024;

ModelValues inputs_from(const OnnxNode& n, int first) {
  ModelValues values;
  for (int position = first; position < n.input_count(); ++position) values.push_back(n.any_input(position));
  return values;
}

ModelValues if_v1(const OnnxNode& n) {
  n.ignore("then_branch");
  n.ignore("else_branch");
  const auto branch = [&](bool answer) { return n.call_graph(answer ? "then_branch" : "else_branch", {}); };
  Fork fork{0, n.input(0), "", /*may_assume_no=*/false};
  try {
    if (!n.has_answers())
      return branch_on(fork.condition, {[&] { return branch(true); }, [&] { return branch(false); }});
  } catch (const BranchesDiffer& branches) {
    fork.problem = fmt::format("{}; decide the condition by {}", branches.how,
                               fork.condition.data() ? "pinning or bounding its dims with --dim"
                                                     : "giving the inputs behind it with --const");
  }
  return branch(n.decide(fork));
}

Tensor as_scalar(Tensor x, DType dtype, std::string_view role) {
  if (x.dtype() != dtype || element_count(x.shape()) != 1)
    fail("needs one {} for {}, got {}", dtype, role, x.type());
  return as_shape(x, {});
}

class LoopImporter {
 public:
  explicit LoopImporter(const OnnxNode& n) : n_(n), graph_(n.graph()), initial_(inputs_from(n, 2)) {
    if (const auto limit = n.optional_input(0)) limit_ = as_scalar(*limit, DType::i64, "the trip count");
    if (const auto first = n.optional_input(1))
      condition_ = as_scalar(*first, DType::boolean, "the condition");
    if (!limit_ && !condition_) fail("has neither a trip count nor a condition, so it would never end");
    // Exporters write the greatest i64 for a loop that only its condition ends.
    if (const auto count = limit_ ? limit_->sizes() : std::nullopt;
        count && count->front().range().low <= max_extent)
      trips_ = max(count->front(), 0);
  }

  /// A short loop is unrolled if that spares a found dim or a check, or if its body needs the index or a
  /// carried value at compile time.
  ModelValues import() {
    try {
      Graph::Trial trial(graph_);
      const NodeId first = graph_.size();
      const ModelValues results = rolled();
      if (!is_short() || (keeps_types_ && found_dims_of(graph_, first).empty())) {
        trial.keep();
        return results;
      }
    } catch (const Error& error) {
      if (const auto results = is_short() ? unrolled(true) : std::nullopt) return *results;
      if (!trips_ || trips_->constant() || error.has_origin()) throw;
      fail("{}; a loop is unrolled if its count, {}, is fixed with --dim", error.what(), *trips_);
    }
    const auto results = unrolled(false);
    return results ? *results : rolled();
  }

 private:
  bool is_short() const { return trips_ && trips_->constant() && *trips_->constant() <= max_unrolled_trips; }
  Tensor truth() const { return call_in(graph_, "full", Shape{}, true, DType::boolean); }

  /// Gives whether to go on, and then the body's other results but for the last that nothing uses.
  std::pair<Tensor, ModelValues> iterate(Tensor index, const ModelValues& carried) {
    ModelValues results = n_.call_graph("body", concatenated(ModelValues{index, truth()}, carried));
    if (results.size() <= carried.size())
      fail("the body must give a condition and {} carried values, got {} results", carried.size(),
           results.size());
    const Tensor goes_on =
        condition_ ? as_scalar(tensor_in(results[0]), DType::boolean, "the condition") : truth();
    results.erase(results.begin());
    while (results.size() > carried.size() && !n_.wants_output(static_cast<int>(results.size()) - 1))
      results.pop_back();
    for (size_t i = 0; i < carried.size(); ++i) {
      const Tensor *before = std::get_if<Tensor>(&carried[i]), *after = std::get_if<Tensor>(&results[i]);
      if (before && after && before->type() != after->type()) keeps_types_ = false;
    }
    return {goes_on, results};
  }

  ModelValues rolled() {
    const std::optional<ModelValues> counted = as_counted_loop();
    return counted ? *counted : as_while_loop();
  }

  std::optional<ModelValues> as_counted_loop() {
    if (!trips_ || (condition_ && known_truth(*condition_) != true)) return std::nullopt;
    Graph::Trial trial(graph_);
    bool always_goes_on = false;
    ModelValues results = repeat(graph_, {trips_}, initial_, [&](Tensor index, const ModelValues& carried) {
      auto [goes_on, values] = iterate(index, carried);
      always_goes_on = known_truth(goes_on) == true;
      return values;
    });
    if (!always_goes_on) return std::nullopt;
    trial.keep();
    return results;
  }

  ModelValues as_while_loop() {
    const auto within_limit = [&](Tensor goes_on, const ArgValue& index) {
      return limit_ && !trips_ ? call("logical_and", goes_on, call("less_than", index, *limit_)) : goes_on;
    };
    const ModelValues initial =
        concatenated(ModelValues{within_limit(condition_.value_or(truth()), 0)}, initial_);
    const ModelValues results = repeat(
        graph_, {.trips = trips_, .condition = 0}, initial, [&](Tensor index, const ModelValues& carried) {
          auto [goes_on, values] = iterate(index, {carried.begin() + 1, carried.end()});
          return concatenated(ModelValues{within_limit(goes_on, call("add", index, 1))}, values);
        });
    return {results.begin() + 1, results.end()};
  }

  /// Declines if the number of iterations is 0, or depends on data.
  std::optional<ModelValues> unrolled(bool may_find_dims) {
    Graph::Trial trial(graph_);
    ModelValues carried = initial_;
    std::vector<Tensors> stacked;
    Tensor goes_on = condition_.value_or(truth());
    int64_t index = 0;
    for (; index < *trips_->constant() && known_truth(goes_on) != false; ++index) {
      if (!known_truth(goes_on)) return std::nullopt;
      const NodeId first = graph_.size();
      ModelValues values;
      std::tie(goes_on, values) = iterate(call_in(graph_, "full", Shape{}, index, DType::i64), carried);
      if (!may_find_dims && !found_dims_of(graph_, first).empty()) return std::nullopt;
      std::copy_n(values.begin(), carried.size(), carried.begin());
      stacked.resize(values.size() - carried.size());
      for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(tensor_in(values[carried.size() + i]));
    }
    if (index == 0) return std::nullopt;
    for (const Tensors& pieces : stacked) carried.emplace_back(call("stack", pieces));
    trial.keep();
    return carried;
  }

  const OnnxNode& n_;
  Graph& graph_;
  ModelValues initial_;
  std::optional<Tensor> limit_, condition_;
  std::optional<Dim> trips_;
  bool keeps_types_ = true;
};

ModelValues loop_v1(const OnnxNode& n) { return LoopImporter(n).import(); }

/// An attribute with an element for each scanned input or output, which is 0 by default.
Ints for_each(const OnnxNode& n, std::string_view name, size_t count) {
  const Ints values = n.optional_integers(name).value_or(Ints(count));
  if (values.size() != count) fail("the attribute {} needs {} elements, got {}", name, count, values.size());
  return values;
}

Tensors scan(const OnnxNode& n, Tensors states, std::string_view input_directions) {
  const int64_t count = n.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(states))
    fail("num_scan_inputs must be in 1..{}, got {}", states.size(), count);
  Tensors sliced(states.end() - count, states.end());
  states.erase(states.end() - count, states.end());
  const Ints axes = for_each(n, "scan_input_axes", count);
  const Ints backwards = for_each(n, input_directions, count);
  for (int64_t i = 0; i < count; ++i) {
    sliced[i] = call("moveaxis", sliced[i], axes[i], 0);
    if (backwards[i]) sliced[i] = call("flip", sliced[i], 0);
  }
  Tensors results = loop(n.graph(), {sliced[0].dim(0)}, states, sliced, [&](const Iteration& at) {
    const Tensors arguments = concatenated(at.carried, at.slices);
    return tensors_in(n.call_graph("body", {arguments.begin(), arguments.end()}));
  });
  const std::span<Tensor> stacked = std::span(results).subspan(states.size());
  const Ints output_axes = for_each(n, "scan_output_axes", stacked.size());
  const Ints prepends = for_each(n, "scan_output_directions", stacked.size());
  for (size_t i = 0; i < stacked.size(); ++i)
    stacked[i] = call("moveaxis", prepends[i] ? call("flip", stacked[i], 0) : stacked[i], 0, output_axes[i]);
  return results;
}

/// Everything has a batch axis in front.
Tensors scan_v8(const OnnxNode& n) {
  if (n.optional_input(0)) fail("takes no sequence lengths: export the model at opset 9 or newer");
  const Tensors batches = tensors_in(inputs_from(n, 1));
  return loop(n.graph(), {batches[0].dim(0)}, {}, batches,
              [&](const Iteration& at) { return scan(n, at.slices, "directions"); });
}

Tensors scan_v9(const OnnxNode& n) { return scan(n, n.inputs(), "scan_input_directions"); }

}  // namespace

void add_control_flow_importers(Importers& ops) {
  ops.add("If", since(1), inputs(1), if_v1);
  ops.add("Loop", since(1), inputs(0, any_number), loop_v1);
  ops.add("Scan", since(8), inputs(2, any_number), scan_v8);
  ops.add("Scan", since(9), inputs(1, any_number), scan_v9);
}

}  // namespace primfuse
