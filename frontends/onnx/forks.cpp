// A tensor's rank is fixed here, while in ONNX it may depend on a size or on data, as after a Squeeze without
// axes. Such a rank is mostly the same again a few nodes later, so those nodes are compiled for both cases.

#include <algorithm>

#include "decomp/rules.h"
#include "frontends/onnx/proto/node_order.h"
#include "frontends/onnx/scope.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

constexpr size_t most_nodes_in_fork = 128;
/// Forks nest, so their work must have an end.
constexpr int most_nodes_tried_in_forks = 50'000;

class ForkImporter {
 public:
  ForkImporter(Scope& scope, const Fork& fork, NodeQueue& pending, const Sequel& sequel,
               const Answers& answers)
      : scope_(scope), fork_(fork), pending_(pending), sequel_(sequel), answers_(answers) {}

  bool run() {
    take_into_window();
    for (size_t size = 2; !try_window(); size *= 2) {
      const bool is_spent = scope_.import().nodes_tried_in_forks > most_nodes_tried_in_forks;
      if (pending_.empty() || size > most_nodes_in_fork || is_spent) return give_up();
      grow_window(size);
    }
    return true;
  }

 private:
  void take_into_window() {
    window_.push_back(pending_.front());
    pending_.pop_front();
    forked_.insert(window_.back()->output().begin(), window_.back()->output().end());
  }

  /// A node that needs nothing of the window is imported ahead of it.
  void grow_window(size_t size) {
    while (window_.size() < size && !pending_.empty()) {
      const auto is_forked = [&](std::string_view name) { return forked_.contains(name); };
      if (std::ranges::any_of(values_used_by(*pending_.front()), is_forked)) {
        take_into_window();
        continue;
      }
      try {
        scope_.import_node(*pending_.front());
        pending_.pop_front();
      } catch (const UnansweredFork&) {
        take_into_window();
      }
    }
  }

  bool try_window() {
    Sequel after = {pending_.empty() ? sequel_.kind : Sequel::Kind::more_nodes, sequel_.needed};
    for (const onnx::NodeProto* node : pending_) after.needed.merge(values_used_by(*node));
    std::vector<std::string> names;
    for (const onnx::NodeProto* node : window_) {
      std::ranges::copy_if(node->output(), std::back_inserter(names),
                           [&](const std::string& name) { return after.needed.contains(name); });
    }
    const auto side = [&](bool answer) {
      return [&, answer] {
        scope_.import().nodes_tried_in_forks += static_cast<int>(window_.size());
        Scope branch(scope_.import(), &scope_);
        Answers answers = answers_;
        answers[fork_.question] = answer;
        branch.import_nodes(window_, after, answers);
        ModelValues results;
        for (const std::string& name : names) results.push_back(branch.result(name));
        return results;
      };
    };
    Graph& graph = scope_.import().graph;
    try {
      Graph::Trial trial(graph);
      const FoundDimName naming(graph, window_.back()->output(0) + "_size");
      const ModelValues results = graph.with_origin(describe(*window_[0]), [&] {
        return branch_on(
            fork_.condition, {side(true), side(false)},
            {.any_error_is_the_models = true, .lifts_ranks = after.kind == Sequel::Kind::end_of_model});
      });
      trial.keep();
      if (after.kind == Sequel::Kind::end_of_model) scope_.import().forks_at_outputs = true;
      for (size_t i = 0; i < names.size(); ++i) scope_.define(names[i], {results[i]});
      return true;
    } catch (const BranchesDiffer&) {
      if (pending_.empty() && sequel_.kind == Sequel::Kind::more_nodes) throw;
      return false;
    }
  }

  bool give_up() {
    pending_.insert(pending_.begin(), window_.begin(), window_.end());
    scope_.import().graph.with_origin(describe(*window_[0]), [&] {
      if (!fork_.may_assume_no) fail("{}", fork_.problem);
      require_truth(call("logical_not", fork_.condition), fork_.problem);
    });
    return false;
  }

  Scope& scope_;
  const Fork& fork_;
  NodeQueue& pending_;
  const Sequel& sequel_;
  const Answers& answers_;
  NodeQueue window_;
  ValueNames forked_;  ///< What the window's nodes give.
};

}  // namespace

bool import_fork(Scope& scope, const Fork& fork, NodeQueue& nodes, const Sequel& sequel,
                 const Answers& answers) {
  return ForkImporter(scope, fork, nodes, sequel, answers).run();
}

}  // namespace primfuse
