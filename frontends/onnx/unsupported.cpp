#include "frontends/onnx/unsupported.h"

#include <map>

#include "frontends/onnx/importers.h"
#include "frontends/onnx/model_file.h"
#include "frontends/onnx/node_order.h"

namespace primfuse {
namespace {

using NodesByOp = std::map<std::pair<std::string, std::string>, std::vector<const onnx::NodeProto*>>;

/// The parser limits how deep graphs nest.
void collect_unsupported(const onnx::GraphProto& graph, int opset, NodesByOp& found) {
  for (const onnx::NodeProto& node : graph.node()) {
    const bool standard = is_default_domain(node.domain());
    if (!standard || !Importers::standard().find(node.op_type(), opset)) {
      found[{standard ? "" : node.domain(), node.op_type()}].push_back(&node);
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) collect_unsupported(attribute.g(), opset, found);
    }
  }
}

std::string remark(const std::string& domain, const std::string& op, int opset) {
  if (!domain.empty()) return fmt::format(", of the domain {}", quoted_text(domain));
  const auto known = Importers::standard().all().find(op);
  if (known == Importers::standard().all().end()) return "";
  return fmt::format(": needs opset {} or newer, got {}", known->second.begin()->first, opset);
}

}  // namespace

void refuse_unsupported_ops(const onnx::GraphProto& graph, int opset) {
  NodesByOp found;
  collect_unsupported(graph, opset, found);
  if (found.empty()) return;
  std::string list;
  for (const auto& [key, nodes] : found) {
    const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    list += fmt::format("\n  {}{}{}", describe(*nodes.front()), others, remark(key.first, key.second, opset));
  }
  fail("{} unsupported op{} (`primfuse ops` lists the supported ones):{}", found.size(),
       found.size() == 1 ? "" : "s", list);
}

}  // namespace primfuse
