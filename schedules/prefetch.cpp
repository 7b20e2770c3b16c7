#include "schedules/prefetch.h"

namespace primfuse {

namespace ir = Halide::Internal;
using Halide::Expr;

ir::Stmt prefetch_outputs_too(const ir::Stmt& body, const ComposedKernel& composed, const Kernel& kernel) {
  // For each output, the first input that it mirrors.
  std::multimap<std::string, Halide::OutputImageParam> mirrors;
  const std::vector<Halide::OutputImageParam> outputs = composed.output.func.output_buffers();
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (const auto& [id, value] : composed.steps) {
      const auto* load = kernel.steps[id].as<step::Load>();
      if (!load || load->address != kernel.stores[i].address) continue;
      mirrors.emplace(composed.inputs.at(load->buffer).name(), outputs[i]);
      break;
    }
  }

  struct Mirror : ir::IRMutator {
    const decltype(mirrors)* outputs;

    using IRMutator::visit;
    ir::Stmt visit(const ir::Evaluate* statement) override {
      const ir::Call* call = ir::Call::as_intrinsic(statement->value, {ir::Call::prefetch});
      const auto* input = call ? call->args[0].as<ir::Variable>() : nullptr;
      ir::Stmt all = statement;
      if (!input) return all;
      for (auto [output, end] = outputs->equal_range(input->name); output != end; ++output) {
        std::vector<Expr> arguments = call->args;
        arguments[0] = ir::Variable::make(Halide::Handle(), output->second.name());
        const Expr fetch =
            ir::Call::make(output->second.type(), ir::Call::prefetch, arguments, ir::Call::Intrinsic);
        all = ir::Block::make(all, ir::Evaluate::make(fetch));
      }
      return all;
    }
  } mirror;
  mirror.outputs = &mirrors;
  return mirror.mutate(body);
}

}  // namespace primfuse
