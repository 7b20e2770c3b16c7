#include "aot/compile.h"
#include "aot/driver/driver.h"
#include "aot/driver/header.h"
#include "aot/driver/workspace.h"
#include "aot/hints.h"
#include "aot/objects/kernel_files.h"
#include "aot/stages.h"
#include "aot/tuning.h"
#include "cli/commands/commands.h"
#include "cli/commands/dot.h"
#include "cli/commands/occupancy.h"
#include "cli/sources.h"
#include "decomp/decompose.h"
#include "frontends/files.h"
#include "frontends/text/text.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

void check_flags(const Request& request) {
  if (request.dot && request.stage > Stage::kernels) {
    throw UsageError(fmt::format("--dot draws input, primitives or kernels, not {}", request.stage));
  }
  if (request.halide_ir && request.stage != Stage::schedule)
    throw UsageError(fmt::format("--halide-ir is for --stage schedule, not {}", request.stage));
  if ((!request.keep.empty() || !request.only.empty()) && request.stage != Stage::primitives) {
    throw UsageError(fmt::format("{} is for --stage primitives, not {}",
                                 request.keep.empty() ? "--only" : "--keep", request.stage));
  }
}

std::string graph_text(const Graph& graph, const Rules& rules, const Request& request) {
  if (request.dot) return to_dot(graph);
  PrintOptions options{.rules = &rules};
  if (!request.output.empty()) options.folder = request.output;
  return print_text(graph, options);
}

/// Of the target's best variant. Each module of PTX also gets a file of its own, since `ptxas` takes only
/// one.
std::string code_text(const Program& program, const Plan& plan, const std::string& name, Emit what,
                      const Request& request) {
  const CompileOptions& options = request.options;
  const bool is_ptx = what == Emit::assembly && is_gpu(options.target);
  std::string text;
  for (const KernelFile& file :
       kernel_files(plan, name, {variants_of(options.target).front()}, what, options)) {
    const std::string code = fmt::format("// kernel {}, for {}, with the id {}\n{}{}\n", file.kernel,
                                         file.variant->name, kernel_id(plan.kernels[file.kernel]),
                                         is_ptx ? occupancy_text(file.contents) : "", file.contents);
    if (is_ptx && !request.output.empty()) {
      const std::filesystem::path module = request.output / fmt::format("{}.k{}.ptx", name, file.kernel);
      check_destinations({module}, sources_of(program, request));
      write_file(module, code);
    }
    text += code;
  }
  return text;
}

std::string workspace_text(const Plan& plan, const CompileOptions& options) {
  const DimValues dims = hint_for_each_dim(plan, options.hints);
  int64_t slots = 0;
  int64_t scratch = 0;
  for (const Slot& slot : plan.slots) slots = saturating::add(slots, evaluate(slot.most_bytes, dims));
  for (const Dim& bytes : scratch_needs(plan, options))
    scratch = std::max(scratch, evaluate(bound_at_entry(bytes).value_or(0), dims));
  std::string where;
  for (const Dim& dim : plan.dims)
    where += fmt::format("{} {} = {}", where.empty() ? ", at" : ",", dim, evaluate(dim, dims));
  return fmt::format("\nworkspace: {} bytes of slots, and {} for each thread{}\n", slots, scratch, where);
}

std::string stage_text(const Program& program, const std::string& name, const Request& request) {
  if (request.stage == Stage::input) return graph_text(program.graph, program.rules, request);
  const Graph primitives = decompose(program.graph, program.rules, request.keep, request.only);
  const CompileOptions& options = request.options;
  if (request.stage == Stage::primitives)
    return graph_text(with_narrow_weights(primitives, options), program.rules, request);

  const Plan plan = plan_for(primitives, options);
  if (request.stage == Stage::kernels)
    return request.dot ? to_dot(plan) : to_text(plan) + workspace_text(plan, options);
  if (request.stage == Stage::driver) {
    return driver_text(plan, interface_of(plan, options), options);
  }
  const Emit loops = request.halide_ir ? Emit::statement : Emit::loops;
  return code_text(program, plan, name, request.stage == Stage::schedule ? loops : Emit::assembly, request);
}

std::string_view extension_for(const Request& request) {
  if (request.dot) return "dot";
  if (request.stage <= Stage::primitives) return "pf";
  return request.stage == Stage::driver ? "c" : "txt";
}

}  // namespace

void show_model(const Program& program, const Request& request) {
  check_flags(request);
  check_hints(program.graph, request.options.hints);
  const std::string name = interface_of(program.graph, request.options.name).name;
  const std::filesystem::path file =
      request.output / fmt::format("{}.{}.{}", name, request.stage, extension_for(request));
  if (!request.output.empty()) {
    check_destinations({file}, sources_of(program, request));
    make_folder(request.output);
  }
  const std::string text = stage_text(program, name, request);
  if (!request.output.empty()) write_file(file, text);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

}  // namespace primfuse
