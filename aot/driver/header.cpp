#include "aot/driver/header.h"

#include <algorithm>
#include <set>

#include "aot/driver/c_text.h"
#include "aot/driver/workspace.h"
#include "machine/target_machine.h"
#include "runtime/pf_runtime.h"

namespace primfuse {
namespace {

/// pf_* belongs to our runtime, and halide_* to an application's own.
bool is_runtime_prefix(std::string_view name) {
  const std::string_view first_word = name.substr(0, name.find('_'));
  return first_word == "pf" || first_word == "halide";
}

std::string library_name(const std::string& asked, const std::string& fallback) {
  if (asked.empty()) {
    const std::string word = c_identifier(fallback);
    return word.starts_with('_') || is_runtime_prefix(word) ? c_identifier("model_" + word) : word;
  }
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto may_follow = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (!is_letter(asked[0]) || !std::ranges::all_of(asked, may_follow) || is_runtime_prefix(asked)) {
    throw UsageError(
        fmt::format("--name must be a C identifier that starts with a letter and not with pf_ or halide_, "
                    "but is {}",
                    quoted_text(asked)));
  }
  return asked;
}

std::vector<Interface::Tensor> tensors_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  const std::vector<std::string> identifiers = unique_c_identifiers(names);
  std::vector<Interface::Tensor> tensors;
  for (size_t i = 0; i < ports.size(); ++i) tensors.push_back({identifiers[i], names[i], ports[i].type});
  return tensors;
}

std::vector<Interface::Size> sizes_of(const Plan& plan) {
  const std::vector<Dim>& symbols = plan.dims;
  std::vector<std::string> names;
  for (const Dim& symbol : symbols) names.push_back(symbol.atom()->name);
  const std::vector<std::string> identifiers = unique_c_identifiers(names);
  std::vector<Interface::Size> sizes;
  for (size_t i = 0; i < symbols.size(); ++i) sizes.push_back({identifiers[i], names[i], symbols[i].range()});
  for (Interface::Size& size : sizes) {
    if (plan.fixed_dims.contains(size.name)) size.fixed = plan.fixed_dims.at(size.name);
  }
  return sizes;
}

std::string c_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (is_integer(dtype)) return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * byte_size(dtype));
  if (is_half(dtype)) return fmt::format("pf_{}", dtype);
  return dtype == DType::f32 ? "float" : "double";
}

std::string dim_members(const std::vector<Interface::Size>& dims) {
  std::string text;
  for (const auto& [identifier, name, range, fixed] : dims) {
    const std::string note =
        fixed ? fmt::format("{}: fixed by the model, so pass {}", quoted_if_needed(name), *fixed)
              : fmt::format("{}: {}..{}", quoted_if_needed(name), range.low, range.high);
    text += fmt::format("  int64_t {}; {}\n", identifier, c_comment(note));
  }
  return text.empty() ? "  int64_t unused; /* There are none: pass NULL. */\n" : text;
}

std::string tensor_members(const Interface& interface, bool are_outputs) {
  std::string text;
  for (const Interface::Tensor& tensor : are_outputs ? interface.outputs : interface.inputs) {
    std::string note =
        fmt::format("{}: {}", quoted_if_needed(tensor.name), with_fixed_dims(tensor.type, interface));
    if (tensor.state && are_outputs)
      note += fmt::format(". May be the buffer of the input {}", interface.inputs[*tensor.state].identifier);
    text += fmt::format("  {}{} *{}; {}\n", are_outputs ? "" : "const ",
                        tensor.is_found() ? "pf_result" : c_type(tensor.type.dtype), tensor.identifier,
                        c_comment(note));
  }
  return text.empty() ? "  void *unused; /* There are none: pass NULL. */\n" : text;
}

void add_stages(const Dim& dim, std::set<int>& stages) {
  substitute(dim, [&](const Dim& atom) {
    stages.insert(stage_of(atom));
    return std::nullopt;
  });
}

/// Those that are extents of outputs, and those that take memory from the heap.
std::vector<std::string> notes_on_found_dims(const Plan& plan, const CompileOptions& options) {
  if (plan.found_dims.empty()) return {};
  std::set<int> in_outputs, on_heap;
  for (const Port& output : plan.outputs) {
    for (const Dim& extent : output.type.shape) add_stages(extent, in_outputs);
  }
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.is_late && !buffer.most_elements) add_stages(buffer.elements, on_heap);
  }
  for (const Dim& bytes : scratch_needs(plan, options)) {
    if (!bound_at_entry(bytes)) add_stages(bytes, on_heap);
  }
  std::vector<std::string> notes;
  for (const AtomPtr& dim : plan.found_dims) {
    const int stage = dim->finding->stage;
    const auto most = bound_at_entry(Dim::of(dim));
    const bool needs_bound = !most && on_heap.contains(stage);
    if (!needs_bound && !in_outputs.contains(stage)) continue;
    const std::string bound = most          ? fmt::format("at most {:.200}", to_text(*most))
                              : needs_bound ? "no bound"
                                            : "needs no bound";
    const std::string& finder = plan.finders.at(stage);
    notes.push_back(fmt::format("{}: {}{}", quoted_if_needed(dim->name), bound,
                                finder.empty() ? "" : ". From " + finder));
  }
  return notes;
}

std::string found_dims_text(const Interface& interface) {
  std::string text;
  for (const std::string& note : interface.notes_on_found_dims) text += c_comment("  " + note) + '\n';
  if (text.empty()) return "";
  return "/* The data decides these dims. What needs one without a bound comes from the heap; --dim bounds "
         "it. */\n" +
         text + '\n';
}

std::string bound_text(const Interface& interface) {
  if (!interface.workspace) return "";
  return fmt::format(
      "/* Enough for all dims in their ranges, on up to this many threads. */\n"
      "#define {}_MAX_WORKSPACE_BYTES(threads) ((size_t){} + (size_t){} * (threads))\n",
      interface.name, interface.workspace->shared, interface.workspace->per_thread);
}

/// `line` for each member that <windows.h> has a macro for. Renaming those would change the header
/// everywhere.
std::string for_windows_macros(const Interface& interface, fmt::format_string<std::string_view&> line) {
  std::string text;
  for (std::string_view macro :
       {"ABSOLUTE", "CALLBACK", "CONST",     "DELETE",   "DIFFERENCE", "ERROR",    "FAR",  "IGNORE",
        "IN",       "INFINITE", "NEAR",      "OPTIONAL", "OUT",        "RELATIVE", "VOID", "cdecl",
        "far",      "hyper",    "interface", "near",     "pascal",     "small"}) {
    const auto has_it = [&](const auto& members) {
      return std::ranges::any_of(members, [&](const auto& member) { return member.identifier == macro; });
    };
    if (has_it(interface.dims) || has_it(interface.inputs) || has_it(interface.outputs))
      text += fmt::format(line, macro);
  }
  return text;
}

constexpr std::string_view header_template =
    R"(/* Generated by primfuse. Link with lib{name}.a, and on Linux with {libraries} */
#ifndef PF_MODEL_{name}_H
#define PF_MODEL_{name}_H

#include "pf_runtime.h"
#if PF_RUNTIME_VERSION < {version}
#error "an older pf_runtime.h was included; include the header of the newest library first"
#endif

#ifdef __cplusplus
extern "C" {{
#endif

{hide_macros}typedef struct {{
{dims}}} {name}_dims;

{found_dims}/* Tensors are dense and row-major. The pointer of an empty one may be NULL. */
typedef struct {{
{inputs}}} {name}_inputs;

/* An output must overlap no other tensor, unless its comment says so. */
typedef struct {{
{outputs}}} {name}_outputs;
{restore_macros}
/* Returns the rank of the output at this position, and writes its extents unless `shape` is NULL.
   An extent that the data decides is -1. An error is returned as minus its pf_status. */
int {name}_output_shape(const {name}_dims *dims, int output, int64_t *shape);

/* What pf_options.workspace must hold, with each thread's scratch. 0 if the dims or options are invalid. */
size_t {name}_workspace_bytes(const {name}_dims *dims, const pf_options *options);
{bound}
/* What pf_options.carry must hold for a call with these dims. {carry} */
size_t {name}_carry_bytes(const {name}_dims *dims);

/* Returns PF_OK or an error. `options` may be NULL. Many threads may call this at once. */
pf_status {name}_run(const {name}_dims *dims, const {name}_inputs *inputs,
    const {name}_outputs *outputs, const pf_options *options);

/* Likewise, with an array of DLPack tensors for each struct. It checks their dtypes, shapes, strides and devices.
   If `dims` is NULL, they come from the shapes. */
pf_status {name}_run_dlpack(const {name}_dims *dims, const pf_dl_tensor *inputs,
    const pf_dl_tensor *outputs, const pf_options *options);

/* Describes the dims, the inputs and the outputs. */
const pf_model_info *{name}_info(void);

/* Makes what pf_options.instance takes. {instance} */
pf_status {name}_create(const pf_options *options, pf_instance **instance);
/* No call may still use it. NULL is allowed. */
void {name}_destroy(pf_instance *instance);

#ifdef __cplusplus
}}
#endif

#endif
)";

}  // namespace

Interface interface_of(const Plan& plan, const CompileOptions& options) {
  Interface interface{library_name(options.name, plan.name),
                      sizes_of(plan),
                      tensors_of(plan.inputs),
                      tensors_of(plan.outputs),
                      is_gpu(options.target),
                      options.external_weights,
                      workspace_bound(plan, options),
                      plan.found_dims,
                      notes_on_found_dims(plan, options),
                      !plan.carried.empty()};
  for (const auto& [input, output] : plan.states) {
    interface.inputs[input].state = output;
    interface.outputs[output].state = input;
  }
  return interface;
}

Interface interface_of(const Graph& graph, const std::string& name,
                       const std::map<std::string, std::string>& carries) {
  Plan plan{graph.name(), graph.free_dims(), graph.inputs(), graph.outputs()};
  for (const auto& [input, output] : paired_ports(graph.inputs(), graph.outputs(), carries, "--carry")) {
    std::erase_if(plan.inputs, [&](const Port& port) { return port.name == graph.inputs()[input].name; });
    std::erase_if(plan.outputs, [&](const Port& port) { return port.name == graph.outputs()[output].name; });
  }
  return interface_of(plan, {.name = name});
}

TensorType with_fixed_dims(TensorType type, const Interface& interface) {
  for (Dim& extent : type.shape) {
    extent = substitute(extent, [&](const Dim& atom) -> std::optional<Dim> {
      const auto dim = std::ranges::find(interface.dims, atom.atom()->name, &Interface::Size::name);
      return dim == interface.dims.end() ? std::nullopt : dim->fixed;
    });
  }
  return type;
}

std::string header_text(const Interface& interface) {
  const char* libraries =
      interface.on_gpu
          ? "-lm, -lpthread and -ldl.\n   Tensors and the workspace are CUDA device memory. A call "
            "returns once its work is on pf_options.stream."
          : "-lm and -lpthread.";
  const char* instance = interface.external_weights
                             ? "It needs pf_options.weights_path, and every call needs it."
                         : interface.on_gpu ? "It holds the code and the weights in the current CUDA context."
                                            : "This library has no state, so it is NULL.";
  using fmt::arg;
  return fmt::format(
      header_template, arg("name", interface.name), arg("libraries", libraries),
      arg("version", PF_RUNTIME_VERSION), arg("instance", instance),
      arg("carry", interface.carries ? "A larger block serves too. 0 if the dims are invalid."
                                     : "This library carries nothing, so it is 0."),
      arg("dims", dim_members(interface.dims)), arg("bound", bound_text(interface)),
      arg("inputs", tensor_members(interface, false)),
      arg("hide_macros", for_windows_macros(interface, "#pragma push_macro(\"{0}\")\n#undef {0}\n")),
      arg("restore_macros", for_windows_macros(interface, "#pragma pop_macro(\"{}\")\n")),
      arg("found_dims", found_dims_text(interface)), arg("outputs", tensor_members(interface, true)));
}

}  // namespace primfuse
