#include "aot/driver/driver.h"

#include <algorithm>
#include <set>

#include "aot/codegen.h"
#include "aot/driver/c_text.h"
#include "aot/driver/carried.h"
#include "aot/driver/header.h"
#include "aot/driver/size_table.h"
#include "aot/driver/statements.h"
#include "aot/driver/workspace.h"
#include "aot/objects/weights.h"
#include "aot/objects/weights_file.h"
#include "aot/tuning.h"
#include "machine/target.h"
#include "schedules/kernel_traits.h"

namespace primfuse {
namespace {

constexpr std::string_view driver_template = R"({header}
#include "driver_checks.h"

{declarations}
/* All that follows from the dims. */
typedef struct {{
  int64_t size[{size_room}];
  int64_t slot[{slots} + 1]; /* Where each part of the workspace starts, and where the last ends. */
  int64_t scratch; /* For each thread. */
}} layout;

/* With `in_workspace`, there is also room for what the bounds of found dims allow. Without `carry`, no carried
   tensor has room to spare. */
static pf_status lay_out(const pf_v2_call *call, const {name}_dims *dims, bool in_workspace,
    const pf_v2_carry *carry, layout *out) {{
  int64_t *size = out->size, *slot = out->slot, scratch = 0;
{clear_sizes}{range_checks}
{size_statements}  PF_V2_TRY(pf_check_overflow(call, size, {sizes}));
{checks}
  slot[0] = 0;
{workspace}  out->scratch = pf_align(scratch);
  return PF_OK;
}}

/* A size may go through reals. */
static pf_status measure(const pf_v2_call *call, const {name}_dims *dims, bool in_workspace,
    const pf_v2_carry *carry, layout *out) {{
  const pf_float_mode mode = pf_enter_ieee();
  const pf_status status = lay_out(call, dims, in_workspace, carry, out);
  pf_leave_ieee(mode);
  return status;
}}

{carried}{stages}{functions}static pf_status launch(pf_v2_call *call, int variant, layout *at, void **in, void **out,
    pf_v2_carry *carry) {{
  int64_t *size = at->size, *slot = at->slot;
  char *slots = call->slots;
  pf_v2_worker worker = {{.call = call}};
{launches}{result_shapes}  return PF_OK;
}}

int {name}_output_shape(const {name}_dims *dims, int output, int64_t *shape) {{
  const pf_v2_call call = {{0}};
  layout at;
  const int64_t *size = at.size;
  const pf_status status = measure(&call, dims, false, NULL, &at);
  if (status != PF_OK) return -status;
  switch (output) {{
{shapes}    default: return -PF_ERROR_INDEX;
  }}
}}

size_t {name}_workspace_bytes(const {name}_dims *dims, const pf_options *options) {{
  pf_v2_call call;
  layout at;
  if (open_call(&call, options) != PF_OK || measure(&call, dims, true, NULL, &at) != PF_OK) return 0;
  const size_t bytes = pf_v2_workspace_bytes(&call, at.slot[{slots}], at.scratch);
  return bytes == SIZE_MAX ? 0 : bytes;
}}

pf_status {name}_run(const {name}_dims *dims, const {name}_inputs *inputs,
    const {name}_outputs *outputs, const pf_options *options) {{
  pf_v2_call call;
  layout at;
  const int64_t *size = at.size;
  int variant = 0;
  PF_V2_TRY(open_call(&call, options));
  PF_V2_TRY(measure(&call, dims, call.options.workspace, NULL, &at));
{prepare}{bindings}{open_carry}  PF_V2_TRY({runtime}_reserve(&call, at.slot[{slots}], at.scratch));
{open_blocks}  const pf_float_mode mode = pf_enter_ieee();
  const pf_status status = launch(&call, variant, &at, buffers, buffers + {inputs}, {carry});
  pf_leave_ieee(mode);
  return {runtime}_close(&call, {final_status});
}}

size_t {name}_carry_bytes(const {name}_dims *dims) {{
{carry_bytes}}}

pf_status {name}_create(const pf_options *options, pf_instance **instance) {{
  pf_v2_call call;
  PF_V2_TRY(open_call(&call, options));
  PF_V2_TRY(pf_check_pointer(&call, instance, "instance"));
  *instance = NULL;
  return {create};
}}

void {name}_destroy(pf_instance *instance) {{ {destroy}; }}
)";

constexpr std::string_view bindings_template = R"(  static const pf_port ports[] = {{
{ports}    {{"the workspace", -1}}}};
  void *buffers[] = {{{pointers}call.options.workspace}};
  const int64_t bytes[] = {{{bytes}pf_workspace_used(&call, at.slot[{slots}], at.scratch)}};
  PF_V2_TRY(pf_bind(&call, ports, bytes, {inputs}, sizeof ports / sizeof *ports, buffers));
)";

constexpr std::string_view stage_template =
    R"(static pf_status stage{}(const pf_v2_call *call, int64_t *size, int64_t found) {{
{}  return pf_check_overflow(call, size, {});
}}

)";

constexpr std::string_view blocks_template = R"(  pf_v2_block blocks[{count}] = {{{{0}}{results}}};
  call.heap = &{heap};
  call.blocks = blocks;
  call.block_count = {count};
  pf_v2_open_blocks(&call, at.slot, {slots});
)";

constexpr std::string_view find_instance_template =
    R"(PF_V2_HIDDEN pf_status {}_find_instance(pf_v2_call *call) {{
  return pf_v2_gpu_find_instance(call, &model);
}}

)";

constexpr std::string_view variants_template = R"(#include "cpu.h"

static const pf_v2_variant all_variants[] = {{
{}}};
static int chosen_variant = -1;
static const pf_v2_variants variants = {{all_variants, {}, {}, {}, &chosen_variant}};

)";

constexpr std::string_view gpu_template = R"(#include "gpu.h"

typedef int loader(void *);
PF_V2_HIDDEN loader {loaders};
static loader *const loaders[] = {{{loaders}}};

static pf_status open_call(pf_v2_call *call, const pf_options *options) {{
  const pf_status status = pf_v2_open(call, options);
  call->threads = 1;
  return status;
}}

)";

constexpr std::string_view cpu_clock = R"(#include "system.h"

static int64_t cpu_clock(pf_v2_call *call, int sign) { return sign * pf_v2_now(); }

)";

constexpr std::string_view clocks_template = R"(int64_t *{name}_clocks;

/* Called with -1 before a launch, and with 1 after it. */
static void read_clock(pf_v2_call *call, int launch, int sign) {{
  if ({name}_clocks) {name}_clocks[2 * launch] += {clock}(call, sign);
}}

static void count_launch(int launch) {{
  if ({name}_clocks) ++{name}_clocks[2 * launch + 1];
}}

)";

constexpr std::string_view fallback_template = R"(PF_V2_HIDDEN int {symbol}(void) {{
  if ({name}_clocks) __atomic_store_n(&{name}_clocks[{position}], 1, __ATOMIC_RELAXED);
  return 0;
}}

)";

template <typename... Args>
std::string try_call(fmt::format_string<Args...> call, Args&&... args) {
  return fmt::format("  PF_V2_TRY({});\n", fmt::format(call, std::forward<Args>(args)...));
}

class DriverWriter {
 public:
  DriverWriter(const Plan& plan, const Interface& interface, const CompileOptions& options)
      : plan_(plan),
        interface_(interface),
        options_(options),
        variants_(variants_of(options.target)),
        on_gpu_(is_gpu(options.target)),
        size_(interface.dims) {
    for (size_t i = 0; i < plan.carried.size(); ++i) {
      if (plan.carried[i].room) size_.define(*plan.carried[i].room, fmt::format("pf_room(carry, {})", i));
    }
  }

  std::string write() {
    // These fill the size table, so they come first, and in a fixed order.
    std::string checks;
    for (const std::string& line : check_statements(plan_.checks, plan_.limits, size_))
      checks += "  " + line + '\n';
    const std::vector<Dim> scratch = scratch_needs(plan_, options_);
    const Statements launches = statements_text(plan_, interface_.name, options_, scratch, size_);
    const std::string workspace = workspace_statements(scratch);
    const std::string results = result_shapes();
    const std::string shapes = shape_cases();
    const std::string bindings = bind_statements();
    const CarriedText carried = carried_text(plan_, interface_.name, options_, size_);

    const std::string runtime = on_gpu_ ? "pf_v2_gpu" : "pf_v2";
    const bool finds = !plan_.found_dims.empty();
    const bool carries = !plan_.carried.empty();
    std::string status = finds ? "pf_v2_close_blocks(&call, status)" : "status";
    if (carries) status = fmt::format("pf_v2_close_carry(&call, &carry, {})", status);
    using fmt::arg;
    return fmt::format(driver_template, arg("header", header_text(interface_)), arg("name", interface_.name),
                       arg("declarations", declarations()), arg("sizes", size_.count()),
                       arg("size_room", std::max<size_t>(size_.count(), 1)), arg("slots", plan_.slots.size()),
                       arg("inputs", plan_.inputs.size()), arg("range_checks", range_checks()),
                       arg("size_statements", size_.statements()), arg("checks", checks),
                       arg("workspace", workspace), arg("functions", launches.functions),
                       arg("launches", launches.body), arg("shapes", shapes), arg("prepare", prepare()),
                       arg("runtime", runtime),
                       arg("create", has_instance() ? runtime + "_create(&call, &model, instance)" : "PF_OK"),
                       arg("destroy", has_instance() ? runtime + "_destroy(instance)" : "(void)instance"),
                       arg("bindings", bindings), arg("stages", stages()), arg("result_shapes", results),
                       arg("clear_sizes", finds ? "  memset(size, 0, sizeof out->size);\n" : ""),
                       arg("open_blocks", finds ? open_blocks() : ""), arg("final_status", status),
                       arg("carried", carried.function), arg("carry", carries ? "&carry" : "NULL"),
                       arg("open_carry", carried.open), arg("carry_bytes", carried.bytes));
  }

 private:
  std::string declarations() const {
    std::string text;
    if (embeds_weights()) {
      text += fmt::format("extern PF_V2_HIDDEN char *const {};\n\n", weights_symbol(interface_.name));
    }
    text +=
        on_gpu_ ? gpu_declarations() : variants_text(options_.target) + "#define open_call pf_v2_open\n\n";
    if (has_instance()) text += model_declaration();
    if (on_gpu_) text += fmt::format(find_instance_template, interface_.name);
    if (options_.clocks) {
      if (!on_gpu_) text += cpu_clock;
      text += fmt::format(clocks_template, fmt::arg("name", interface_.name),
                          fmt::arg("clock", on_gpu_ ? "pf_v2_gpu_clock" : "cpu_clock"));
    }
    for (size_t k = 0; k < plan_.kernels.size(); ++k) {
      const Kernel& kernel = plan_.kernels[k];
      std::vector<std::string_view> parameters(1 + kernel.buffers.size(), "void *");
      parameters.resize(parameters.size() + kernel.sizes.size(), "int32_t");
      std::vector<std::string> symbols;
      for (const Variant* variant : variants_)
        symbols.push_back(kernel_symbol(interface_.name, kernel, *variant));
      text += fmt::format("typedef int kernel{}({});\n", k, joined(parameters));
      text += fmt::format("PF_V2_HIDDEN kernel{} {};\n", k, joined(std::set(symbols.begin(), symbols.end())));
      text += fmt::format("static kernel{0} *const k{0}[] = {{{1}}};\n\n", k, joined(symbols));
      if (!options_.clocks) continue;
      for (const std::string& symbol : std::set(symbols.begin(), symbols.end())) {
        text += fmt::format(fallback_template, fmt::arg("symbol", fallback_symbol(symbol)),
                            fmt::arg("name", interface_.name),
                            fmt::arg("position", 2 * (plan_.launches.size() + k)));
      }
    }
    return text;
  }

  std::string gpu_declarations() const {
    std::vector<std::string> loaders;
    for (const Kernel& kernel : plan_.kernels)
      loaders.push_back(kernel_symbol(interface_.name, kernel, *variants_.front()) + "_load");
    loaders.push_back(gpu_runtime_symbol(interface_.name) + "_load");
    return fmt::format(gpu_template, fmt::arg("loaders", joined(loaders, ",\n  ")));
  }

  bool has_instance() const { return on_gpu_ || options_.external_weights; }
  bool embeds_weights() const { return !plan_.constants.empty() && !options_.external_weights; }

  std::string model_declaration() const {
    return fmt::format("#include \"instance.h\"\n\nstatic pf_v2_model model = {{{}, {}u, {}{}}};\n\n",
                       embeds_weights() ? "&" + weights_symbol(interface_.name) : "NULL",
                       weight_offsets(plan_.constants).back(),
                       options_.external_weights ? c_string(weights_layout(plan_)) : "NULL",
                       on_gpu_ ? fmt::format(", {}, loaders", plan_.kernels.size() + 1) : "");
  }

  std::string prepare() const {
    if (on_gpu_) return try_call("pf_v2_gpu_find_instance(&call, &model)");
    return (has_instance() ? try_call("pf_v2_check_instance(&call, &model)") : "") +
           try_call("pf_v2_choose_variant(&call, &variants, &variant)");
  }

  std::string range_checks() const {
    if (interface_.dims.empty()) return "";
    std::string text = try_call(R"(pf_check_pointer(call, dims, "dims"))");
    for (const auto& [identifier, name, range, fixed] : interface_.dims) {
      text += try_call("pf_check_range(call, dims->{}, {}, {}, {})", identifier, range.low, range.high,
                       c_string(quoted_if_needed(name)));
    }
    return text;
  }

  std::string bytes_in_workspace(const Dim& most, const Dim& otherwise) {
    if (most == otherwise) return size_(most);
    const std::string first = size_(most);
    return fmt::format("in_workspace ? {} : {}", first, size_(otherwise));
  }

  std::string workspace_statements(const std::vector<Dim>& scratch) {
    std::string text;
    for (size_t i = 0; i < plan_.slots.size(); ++i) {
      text += fmt::format("  slot[{}] = pf_after_slot(slot[{}], {});\n", i + 1, i,
                          bytes_in_workspace(plan_.slots[i].most_bytes, plan_.slots[i].bytes));
    }
    for (const Dim& bytes : scratch) {
      if (const auto most = bound_at_entry(bytes))
        text += fmt::format("  scratch = pf_max(scratch, {});\n",
                            bytes_in_workspace(*most, *most == bytes ? bytes : 0));
    }
    return text;
  }

  std::string stages() {
    std::string text;
    for (const AtomPtr& dim : plan_.found_dims)
      text += fmt::format(stage_template, dim->finding->stage, size_.statements(dim->finding->stage),
                          size_.count());
    return text;
  }

  static std::string label_of(const Interface::Tensor& tensor, std::string_view role) {
    return c_string(fmt::format("the {} {}", role, quoted_if_needed(tensor.name)));
  }

  std::string open_blocks() const {
    std::string results;
    for (size_t i = 0; i < interface_.outputs.size(); ++i) {
      const Interface::Tensor& output = interface_.outputs[i];
      if (!output.is_found()) continue;
      results += fmt::format(",\n    [{}] = {{.result = outputs->{}, .name = {}, .bytes = {}, .slot = {}}}",
                             block_of_output(plan_, i), output.identifier, label_of(output, "output"),
                             byte_size(output.type.dtype), plan_.output_slots.at(static_cast<int>(i)));
    }
    using fmt::arg;
    return fmt::format(blocks_template, arg("count", block_of_output(plan_, interface_.outputs.size())),
                       arg("results", results), arg("heap", on_gpu_ ? "pf_v2_gpu_heap" : "pf_v2_host_heap"),
                       arg("slots", plan_.slots.size()));
  }

  std::string result_shapes() {
    std::string text;
    for (size_t i = 0; i < interface_.outputs.size(); ++i) {
      if (!interface_.outputs[i].is_found()) continue;
      const auto& [dtype, shape] = interface_.outputs[i].type;
      const std::string block = fmt::format("  call->blocks[{}]", block_of_output(plan_, i));
      for (size_t axis = 0; axis < shape.size(); ++axis)
        text += fmt::format("{}.result->shape[{}] = {};\n", block, axis, size_(shape[axis]));
      text += fmt::format("{}.bytes = {};\n", block, size_(element_count(shape) * byte_size(dtype)));
    }
    return text;
  }

  std::string shape_cases() {
    std::string text;
    for (size_t i = 0; i < interface_.outputs.size(); ++i) {
      const Shape& shape = interface_.outputs[i].type.shape;
      text += fmt::format("    case {}:\n", i);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        text += fmt::format("      if (shape) shape[{}] = {};\n", axis,
                            size_(stage_of(shape[axis]) > 0 ? -1 : shape[axis]));
      }
      text += fmt::format("      return {};\n", shape.size());
    }
    return text;
  }

  std::string bind_statements() {
    std::string checks, ports, pointers, bytes;
    const auto add = [&](const std::vector<Interface::Tensor>& tensors, std::string_view role) {
      if (!tensors.empty()) checks += try_call(R"(pf_check_pointer(&call, {0}s, "{0}s"))", role);
      for (const Interface::Tensor& tensor : tensors) {
        const std::string member = fmt::format("{}s->{}", role, tensor.identifier),
                          label = label_of(tensor, role);
        ports += fmt::format("    {{{}, {}}},\n", label, role == "output" ? tensor.state.value_or(-1) : -1);
        if (tensor.is_found()) {
          checks += try_call("pf_check_pointer(&call, {}, {})", member, label);
          pointers += member + "->data, ";
          bytes += fmt::format("pf_result_bytes({}), ", member);
        } else {
          pointers += fmt::format("(void *){}, ", member);
          bytes += fmt::format("pf_mul({}, {}), ", size_(element_count(tensor.type.shape)),
                               byte_size(tensor.type.dtype));
        }
      }
    };
    add(interface_.inputs, "input");
    add(interface_.outputs, "output");
    for (const Interface::Tensor& output : interface_.outputs) {
      if (!output.is_found()) continue;
      ports += fmt::format("    {{{}, -1}},\n", label_of(output, "pf_result of"));
      pointers += fmt::format("outputs->{}, ", output.identifier);
      bytes += "sizeof(pf_result), ";
    }
    if (!plan_.carried.empty()) {
      ports += "    {\"pf_options.carry\", -1},\n";
      pointers += "call.options.carry, ";
      bytes += "(int64_t)call.options.carry_bytes, ";
    }
    using fmt::arg;
    return checks + fmt::format(bindings_template, arg("ports", ports), arg("pointers", pointers),
                                arg("bytes", bytes), arg("slots", plan_.slots.size()),
                                arg("inputs", plan_.inputs.size()));
  }

  const Plan& plan_;
  const Interface& interface_;
  const CompileOptions& options_;
  Variants variants_;
  bool on_gpu_;
  SizeTable size_;
};

}  // namespace

std::string kernel_symbol(std::string_view library, const Kernel& kernel, const Variant& variant) {
  return fmt::format("{}_k{}_{}", library, kernel_id(kernel), code_for(kernel, variant).name);
}

std::string variants_text(Target target) {
  const Variants all = variants_of(describe(target).target);
  const Variants own = variants_of(target);
  std::string rows;
  for (const Variant* variant : all)
    rows += fmt::format("  {{\"{}\", {{{{{:#x}}}}}}},\n", *variant, fmt::join(variant->needs.words, ", "));
  const auto first = std::ranges::find(all, own.front()) - all.begin();
  return fmt::format(variants_template, rows, all.size(), first, first + own.size());
}

std::string driver_text(const Plan& plan, const Interface& interface, const CompileOptions& options) {
  return DriverWriter(plan, interface, options).write();
}

}  // namespace primfuse
