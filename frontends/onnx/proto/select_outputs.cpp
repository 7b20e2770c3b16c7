#include "frontends/onnx/proto/select_outputs.h"

#include <algorithm>
#include <unordered_map>

#include "frontends/onnx/proto/value_uses.h"
#include "frontends/onnx/unsupported.h"
#include "ir/error.h"
#include "ir/format.h"

namespace primfuse {
namespace {

using google::protobuf::RepeatedPtrField;

/// Swaps pointers, so the items stay where they are in memory while `wanted` sees them.
template <typename Item, typename Predicate>
void keep_if(RepeatedPtrField<Item>& items, Predicate wanted) {
  int kept = 0;
  for (int position = 0; position < items.size(); ++position) {
    if (wanted(items[position])) items.SwapElements(kept++, position);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

RepeatedPtrField<onnx::ValueInfoProto> outputs_named(const onnx::GraphProto& graph,
                                                     const std::vector<std::string>& names) {
  std::vector<std::string> declared;
  for (const onnx::ValueInfoProto& output : graph.output()) declared.push_back(output.name());
  const ValueNames defined = values_defined_in(graph);

  RepeatedPtrField<onnx::ValueInfoProto> outputs;
  for (const std::string& name : names) {
    if (const auto found = std::ranges::find(declared, name); found != declared.end()) {
      *outputs.Add() = graph.output(found - declared.begin());
    } else if (defined.contains(name)) {
      outputs.Add()->set_name(name);
    } else {
      throw UsageError(fmt::format("--output {}: the model has no such output or value; its outputs are {}",
                                   name, joined(declared)));
    }
  }
  return outputs;
}

void remove_dead_nodes(onnx::GraphProto& graph) {
  std::unordered_multimap<std::string_view, const onnx::NodeProto*> producers;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) producers.emplace(name, &node);
  }
  std::vector<std::string_view> pending;
  for (const onnx::ValueInfoProto& output : graph.output()) pending.push_back(output.name());

  std::unordered_set<const onnx::NodeProto*> live;
  while (!pending.empty()) {
    auto [producer, end] = producers.equal_range(pending.back());
    pending.pop_back();
    for (; producer != end; ++producer) {
      if (!live.insert(producer->second).second) continue;
      for (const std::string_view name : values_used_by(*producer->second)) pending.push_back(name);
    }
  }
  keep_if(*graph.mutable_node(), [&](const onnx::NodeProto& node) { return live.contains(&node); });
}

}  // namespace

void select_outputs(onnx::GraphProto& graph, const std::vector<std::string>& names) {
  *graph.mutable_output() = outputs_named(graph, names);
  remove_dead_nodes(graph);

  const ValueNames used = values_used_in(graph);
  keep_if(*graph.mutable_input(), [&](const onnx::ValueInfoProto& input) {
    return used.contains(input.name()) || !is_refused(input.type());
  });
  keep_if(*graph.mutable_sparse_initializer(),
          [&](const onnx::SparseTensorProto& tensor) { return used.contains(tensor.values().name()); });
}

}  // namespace primfuse
