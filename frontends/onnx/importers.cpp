#include "frontends/onnx/importers.h"

#include "decomp/rules.h"
#include "frontends/onnx/onnx.h"

namespace primfuse {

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
    Tensors results;
    for (const std::optional<Tensor>& result : rules.call(n.graph(), rule.name, arguments)) {
      if (!result) break;
      results.push_back(*result);
    }
    return results;
  };
  return {inputs(0, any_number), import};
}

const Importers& Importers::standard() {
  static const Importers importers = [] {
    Importers ops;
    add_activation_importers(ops);
    add_arithmetic_importers(ops);
    add_attention_importers(ops);
    add_channel_norm_importers(ops);
    add_control_flow_importers(ops);
    add_creation_importers(ops);
    add_indexing_importers(ops);
    add_linear_importers(ops);
    add_loss_importers(ops);
    add_nonlinearity_importers(ops);
    add_normalization_importers(ops);
    add_ordered_importers(ops);
    add_position_importers(ops);
    add_quantization_importers(ops);
    add_recurrent_importers(ops);
    add_reduction_importers(ops);
    add_resize_importers(ops);
    add_sampling_importers(ops);
    add_scatter_importers(ops);
    add_shape_importers(ops);
    add_signal_importers(ops);
    add_spatial_importers(ops);
    return ops;
  }();
  return importers;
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
  for (const auto& [name, versions] : Importers::standard().all()) {
    ops.push_back({name, {}});
    for (const auto& [opset, importer] : versions) ops.back().opsets.push_back(opset);
  }
  return ops;
}

}  // namespace primfuse
