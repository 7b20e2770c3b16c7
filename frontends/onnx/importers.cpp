#include "frontends/onnx/importers.h"

#include "frontends/onnx/onnx.h"

namespace primfuse {
namespace {

const std::map<std::string, Importers>& importers_by_domain() {
  static const std::map<std::string, Importers> all = {{"", ai_onnx_importers()},
                                                       {"ai.onnx.ml", ai_onnx_ml_importers()},
                                                       {"com.microsoft", com_microsoft_importers()}};
  return all;
}

}  // namespace

NodeOutputs::NodeOutputs(const Graph::Results& results) {
  for (size_t i = 0; i < results.size() && results[i]; ++i) values.emplace_back(*results[i]);
}

NodeOutputs as_standard_op(const OnnxNode& n, std::string_view op, int opset,
                           const std::vector<std::optional<Tensor>>& inputs) {
  return Importers::of("").find(op, opset)->import(n.with_inputs(inputs));
}

Import like_standard_op(const char* op, int opset) {
  return [=](const OnnxNode& n) { return Importers::of("").find(op, opset)->import(n); };
}

Tensor as_dtype(Tensor x, DType dtype) {
  return x.dtype() == dtype && !is_half(dtype) ? x : call("cast", x, dtype);
}
Tensor as_shape(Tensor x, const Shape& shape) { return call("reshape", x, shape, !shape.empty()); }

Import same_as(const char* rule) {
  return [rule](const OnnxNode& n) {
    std::vector<Arg> arguments;
    for (const Tensor& input : n.inputs()) arguments.push_back({"", input});
    return standard_rules().call(n.graph(), rule, arguments).at(0).value();
  };
}

Importer importer_for(const Rule& rule, const Rules& rules) {
  const auto import = [&](const OnnxNode& n) {
    std::vector<Arg> arguments;
    for (int position = 0; position < n.input_count(); ++position)
      arguments.push_back({"", n.optional_input(position)});
    for (const Rule::Parameter& parameter : rule.parameters) {
      if (n.has(parameter.name)) arguments.push_back({parameter.name, n.argument(parameter.name)});
    }
    return rules.call(n.graph(), rule.name, arguments);
  };
  return {inputs(0, any_number), import};
}

const Importers& Importers::of(const std::string& domain) {
  static const Importers none;
  const auto found = importers_by_domain().find(domain == "ai.onnx" ? "" : domain);
  return found == importers_by_domain().end() ? none : found->second;
}

void Importers::add(const char* op, Since since, Arity arity, Import import) {
  const bool is_new = ops_[op].emplace(since.opset, Importer{arity, std::move(import)}).second;
  invariant(is_new, "an op has one importer for each opset");
}

const Importer* Importers::find(std::string_view op, int opset) const {
  const auto versions = ops_.find(op);
  if (versions == ops_.end()) return nullptr;
  const auto later = versions->second.upper_bound(opset);
  return later == versions->second.begin() ? nullptr : &std::prev(later)->second;
}

std::vector<ImportableOp> importable_onnx_ops() {
  std::vector<ImportableOp> ops;
  for (const auto& [domain, importers] : importers_by_domain()) {
    for (const auto& [name, versions] : importers.all()) {
      ops.push_back({domain.empty() ? name : fmt::format("{}.{}", domain, name), {}});
      for (const auto& [opset, importer] : versions) ops.back().opsets.push_back(opset);
    }
  }
  return ops;
}

}  // namespace primfuse
