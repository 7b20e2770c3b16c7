// If, Loop and Scan.

#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/evaluate.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

constexpr int64_t max_unrolled_trips = 1024;

Tensors inputs_from(const OnnxNode& n, int first) {
  Tensors tensors;
  for (int position = first; position < n.input_count(); ++position) tensors.push_back(n.input(position));
  return tensors;
}

Tensors if_v1(const OnnxNode& n) {
  n.ignore("then_branch");
  n.ignore("else_branch");
  return if_else(
      n.input(0), [&] { return n.call_graph("then_branch", {}); },
      [&] { return n.call_graph("else_branch", {}); });
}

Tensor as_scalar(Tensor x, DType dtype, std::string_view role) {
  if (x.dtype() != dtype || element_count(x.shape()) != 1)
    fail("needs one {} for {}, got {}", dtype, role, x.type());
  return as_shape(x, {});
}

std::optional<bool> known_truth(Tensor condition) {
  const auto value = constant_value(condition);
  return value ? std::optional(value->at(0).as_integer() != 0) : std::nullopt;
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

  /// A body that needs its index or a carried value at compile time, or changes a shape, is unrolled.
  Tensors import() const {
    try {
      Graph::Trial trial(graph_);
      const std::optional<Tensors> counted = as_counted_loop();
      const Tensors results = counted ? *counted : as_while_loop();
      trial.keep();
      return results;
    } catch (const Error& error) {
      if (const auto results = is_short() ? unrolled() : std::nullopt) return *results;
      if (!trips_ || trips_->constant() || error.has_origin()) throw;
      fail("{}; a loop is unrolled if its count, {}, is fixed with --dim", error.what(), *trips_);
    }
  }

 private:
  bool is_short() const { return trips_ && trips_->constant() && *trips_->constant() <= max_unrolled_trips; }
  Tensor truth() const { return call_in(graph_, "full", Shape{}, true, DType::boolean); }

  /// Gives whether to go on, and then the body's other results.
  std::pair<Tensor, Tensors> iterate(Tensor index, const Tensors& carried) const {
    const Tensors results = n_.call_graph("body", concatenated({index, truth()}, carried));
    if (results.size() <= carried.size())
      fail("the body must give a condition and {} carried values, got {} results", carried.size(),
           results.size());
    return {condition_ ? as_scalar(results[0], DType::boolean, "the condition") : truth(),
            {results.begin() + 1, results.end()}};
  }

  /// A loop would take a shape that may change as a check on the dims, which unrolling does not need.
  void prefer_unrolling_to_checks(const Tensors& carried, const Tensors& next) const {
    for (size_t i = 0; i < carried.size() && is_short(); ++i) {
      if (carried[i].type() != next[i].type())
        fail("a carried value must keep its type, but {} becomes {}", carried[i].type(), next[i].type());
    }
  }

  std::optional<Tensors> as_counted_loop() const {
    if (!trips_ || (condition_ && known_truth(*condition_) != true)) return std::nullopt;
    Graph::Trial trial(graph_);
    bool always_goes_on = false;
    Tensors results = loop(graph_, {trips_}, initial_, {}, [&](const Iteration& at) {
      auto [goes_on, values] = iterate(at.index, at.carried);
      always_goes_on = known_truth(goes_on) == true;
      if (always_goes_on) prefer_unrolling_to_checks(at.carried, values);
      return values;
    });
    if (!always_goes_on) return std::nullopt;
    trial.keep();
    return results;
  }

  Tensors as_while_loop() const {
    const auto within_limit = [&](Tensor goes_on, const ArgValue& index) {
      return limit_ ? call("logical_and", goes_on, call("less_than", index, *limit_)) : goes_on;
    };
    const Tensors initial = concatenated({within_limit(condition_.value_or(truth()), 0)}, initial_);
    const Tensors results = loop(graph_, {.condition = 0}, initial, {}, [&](const Iteration& at) {
      auto [goes_on, values] = iterate(at.index, {at.carried.begin() + 1, at.carried.end()});
      while (values.size() > initial_.size() && !n_.wants_output(static_cast<int>(values.size()) - 1))
        values.pop_back();
      if (values.size() > initial_.size()) {
        // These name the flags that would fix the count.
        if (limit_ && !limit_->sizes()) known_dims(*limit_, "the trip count");
        if (limit_ && condition_) known_scalar(*condition_, "the first condition");
      }
      return concatenated({within_limit(goes_on, call("add", at.index, 1))}, values);
    });
    return {results.begin() + 1, results.end()};
  }

  /// Declines if the number of iterations is 0, or depends on data.
  std::optional<Tensors> unrolled() const {
    Tensors carried = initial_;
    std::vector<Tensors> stacked;
    Tensor goes_on = condition_.value_or(truth());
    int64_t index = 0;
    for (; index < *trips_->constant() && known_truth(goes_on) != false; ++index) {
      if (!known_truth(goes_on)) return std::nullopt;
      Tensors values;
      std::tie(goes_on, values) = iterate(call_in(graph_, "full", Shape{}, index, DType::i64), carried);
      std::copy_n(values.begin(), carried.size(), carried.begin());
      stacked.resize(values.size() - carried.size());
      for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(values[carried.size() + i]);
    }
    if (index == 0) return std::nullopt;
    for (const Tensors& pieces : stacked) carried.push_back(call("stack", pieces));
    return carried;
  }

  const OnnxNode& n_;
  Graph& graph_;
  Tensors initial_;
  std::optional<Tensor> limit_, condition_;
  std::optional<Dim> trips_;
};

Tensors loop_v1(const OnnxNode& n) { return LoopImporter(n).import(); }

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
    return n.call_graph("body", concatenated(at.carried, at.slices));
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
  const Tensors batches = inputs_from(n, 1);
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
