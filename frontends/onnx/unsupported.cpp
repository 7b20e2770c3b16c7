#include "frontends/onnx/unsupported.h"

#include <algorithm>
#include <map>

#include "frontends/onnx/importers.h"
#include "frontends/onnx/narrow_types.h"
#include "frontends/onnx/onnx.h"
#include "frontends/onnx/proto/model_file.h"
#include "frontends/onnx/proto/node_order.h"
#include "frontends/onnx/proto/value_uses.h"

namespace primfuse {
namespace {

using onnx::TensorProto;

constexpr std::string_view for_strings = "handle the text in the caller, and pass ids or other numbers";
constexpr std::string_view for_sequences = "stack the tensors into one, or pass each on its own";
constexpr std::string_view for_optionals = "export a model for each case, with plain tensors";

const RefusedOps refused_families[] = {
    {{"ImageDecoder"}, "file formats are not supported", "decode in the caller, and pass the pixels"},
    {{"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit", "TfIdfVectorizer"},
     "text processing is not supported",
     for_strings},
};

std::string_view remedy_for_domain(std::string_view domain) {
  if (domain == "com.microsoft.nchwc")
    return "it is laid out for one CPU; use the model as it was, or save it at the level ORT_ENABLE_EXTENDED";
  if (domain.starts_with("com.microsoft"))
    return "use the model from before ONNX Runtime converted it, or give the op a rule with --rules";
  if (domain == "ai.onnx.ml") return for_strings;
  if (domain.ends_with(".training")) return "export the model for inference";
  return "export it as standard ops, define it as a function of the model, or give it a rule with --rules";
}

std::string remark(const std::string& domain, const std::string& op, int opset) {
  const Importers::ByName& importers = Importers::of(domain).all();
  if (const auto known = importers.find(op); known != importers.end()) {
    return fmt::format(": needs opset {} or newer, got {}; export it again, or use onnx.version_converter",
                       known->second.begin()->first, opset);
  }
  if (!domain.empty())
    return fmt::format(", of the domain {}: {}", quoted_text(domain), remedy_for_domain(domain));
  for (const RefusedOps& family : refused_families) {
    if (std::ranges::count(family.names, op) != 0)
      return fmt::format(": {}; {}", family.reason, family.remedy);
  }
  return "";
}

using NodesByOp = std::map<std::pair<std::string, std::string>, std::vector<const onnx::NodeProto*>>;

void collect_unsupported(const onnx::GraphProto& graph, const onnx::ModelProto& model, NodesByOp& found) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (!Importers::of(node.domain()).find(node.op_type(), opset_of(model, node.domain()))) {
      found[{is_default_domain(node.domain()) ? "" : node.domain(), node.op_type()}].push_back(&node);
    }
    for (const onnx::GraphProto* subgraph : subgraphs_of(node)) collect_unsupported(*subgraph, model, found);
  }
}

struct TypeRefusal {
  std::string type;
  std::string_view remedy;
};

/// A number that names no type is the importer's to report.
std::optional<TypeRefusal> refusal_of(int64_t data_type) {
  if (data_type == TensorProto::STRING) return TypeRefusal{"STRING", for_strings};
  if (data_type != TensorProto::COMPLEX64 && data_type != TensorProto::COMPLEX128) return std::nullopt;
  return TypeRefusal{TensorProto::DataType_Name(static_cast<int>(data_type)),
                     "keep the real and imaginary parts on a last axis of 2"};
}

/// For an input or an output.
std::optional<TypeRefusal> refusal_of(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) return TypeRefusal{"a sequence", for_sequences};
  if (type.has_optional_type()) return TypeRefusal{"an optional", for_optionals};
  if (type.has_map_type()) return TypeRefusal{"a map", "use a tensor with one position for each key"};
  if (type.has_sparse_tensor_type()) return TypeRefusal{"a sparse tensor", "make it dense"};
  if (const NarrowType* narrow = narrow_type_of(type.tensor_type().elem_type()))
    return TypeRefusal{std::string(narrow->name), "pass a wider type, and Cast it inside the model"};
  return refusal_of(type.tensor_type().elem_type());
}

std::optional<TypeRefusal> refusal_of(const onnx::AttributeProto& attribute) {
  const std::string& name = attribute.name();
  if (name == "to" || name.ends_with("dtype")) return refusal_of(attribute.i());
  if (name.starts_with("value_string")) return refusal_of(TensorProto::STRING);
  return refusal_of(attribute.t().data_type());
}

[[noreturn]] void refuse(const std::string& origin, const TypeRefusal& refusal) {
  throw Error(origin,
              fmt::format("needs a tensor of bool, of integers of 8 to 64 bits or of reals of 16 to 64 "
                          "bits, got {}; {}",
                          refusal.type, refusal.remedy));
}

/// A subgraph's inputs and outputs may be sequences and optionals.
void refuse_types_within(const onnx::GraphProto& graph) {
  const ValueNames used = values_used_in(graph);
  for (const TensorProto& tensor : graph.initializer()) {
    const auto refusal = refusal_of(tensor.data_type());
    if (refusal && used.contains(tensor.name()))
      refuse("initializer " + quoted_text(tensor.name()), *refusal);
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (const auto refusal = refusal_of(attribute)) refuse(describe(node), *refusal);
    }
    for (const onnx::GraphProto* subgraph : subgraphs_of(node)) refuse_types_within(*subgraph);
  }
}

}  // namespace

std::vector<RefusedOps> refused_onnx_ops() {
  std::vector<RefusedOps> families;
  for (RefusedOps family : refused_families) {
    std::erase_if(family.names, [](std::string_view op) { return Importers::of("").all().contains(op); });
    if (!family.names.empty()) families.push_back(std::move(family));
  }
  return families;
}

void refuse_unsupported_ops(const onnx::ModelProto& model, const Rules& rules) {
  NodesByOp found;
  collect_unsupported(model.graph(), model, found);
  std::erase_if(found, [&](const auto& op) { return users_rule(rules, op.first.second); });
  if (found.empty()) return;
  std::string list;
  for (const auto& [key, nodes] : found) {
    const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    list += fmt::format("\n  {}{}{}", describe(*nodes.front()), others,
                        remark(key.first, key.second, opset_of(model, key.first)));
  }
  fail(
      "{} unsupported op{}:{}\n`primfuse ops` lists the supported ones; --output NAME imports only what NAME "
      "needs",
      found.size(), found.size() == 1 ? "" : "s", list);
}

void refuse_unsupported_types(const onnx::GraphProto& graph) {
  ValueNames stored;
  for (const TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  for (const onnx::ValueInfoProto& input : graph.input()) {
    const auto refusal = refusal_of(input.type());
    if (refusal && !stored.contains(input.name())) refuse("input " + quoted_text(input.name()), *refusal);
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    auto refusal = refusal_of(output.type());
    if (!refusal || output.type().sequence_type().elem_type().has_map_type())
      continue;  // ZipMap gives a tensor.
    if (graph.output_size() > 1) refusal->remedy = "choose the other outputs with --output";
    refuse("output " + quoted_text(output.name()), *refusal);
  }
  refuse_types_within(graph);
}

bool is_refused(const onnx::TypeProto& type) { return refusal_of(type).has_value(); }

}  // namespace primfuse
