#include "aot/driver.h"

#include <algorithm>
#include <set>

#include "aot/c_text.h"

#include "aot/size_table.h"
#include "aot/statements.h"
#include "aot/target.h"
#include "aot/weights.h"
#include "schedules/scratch.h"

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

static pf_status measure(const pf_v1_call *call, const {name}_dims *dims, layout *out) {{
  int64_t *size = out->size, *slot = out->slot, scratch = 0;
{range_checks}
{size_statements}  PF_V1_TRY(pf_check_overflow(call, size, {sizes}));
{checks}
  slot[0] = 0;
{workspace}  out->scratch = pf_align(scratch);
  return PF_OK;
}}

{functions}static pf_status launch(pf_v1_call *call, int variant, const layout *at, void **in, void **out) {{
  const int64_t *size = at->size, *slot = at->slot;
  char *slots = call->slots;
  pf_v1_worker worker = {{.call = call}};
{launches}  return PF_OK;
}}

int {name}_output_shape(const {name}_dims *dims, int output, int64_t *shape) {{
  const pf_v1_call call = {{0}};
  layout at;
  const int64_t *size = at.size;
  const pf_status status = measure(&call, dims, &at);
  if (status != PF_OK) return -status;
  switch (output) {{
{shapes}    default: return -PF_ERROR_INDEX;
  }}
}}

size_t {name}_workspace_bytes(const {name}_dims *dims, const pf_options *options) {{
  pf_v1_call call;
  layout at;
  if (pf_v1_open(&call, options) != PF_OK || measure(&call, dims, &at) != PF_OK) return 0;
  const size_t bytes = pf_v1_workspace_bytes(&call, at.slot[{slots}], at.scratch);
  return bytes == SIZE_MAX ? 0 : bytes;
}}

pf_status {name}_run(const {name}_dims *dims, const {name}_inputs *inputs,
    const {name}_outputs *outputs, const pf_options *options) {{
  pf_v1_call call;
  layout at;
  const int64_t *size = at.size;
  void *in[{input_room}], *out[{output_room}];
  int variant = 0;
  PF_V1_TRY(pf_v1_open(&call, options));
{choose_variant}  PF_V1_TRY(measure(&call, dims, &at));
{bindings}  PF_V1_TRY(pf_v1_reserve(&call, at.slot[{slots}], at.scratch));
  return pf_v1_close(&call, launch(&call, variant, &at, in, out));
}}
)";

constexpr std::string_view clocks_template = R"(#include <time.h>

int64_t *{name}_clocks;

/* Called with -1 before a launch, and with 1 after it. */
static void read_clock(int launch, int sign) {{
  struct timespec now;
  if (!{name}_clocks) return;
  clock_gettime(CLOCK_MONOTONIC, &now);
  {name}_clocks[2 * launch] += sign * (now.tv_sec * INT64_C(1000000000) + now.tv_nsec);
}}

static void count_launch(int launch) {{
  if ({name}_clocks) ++{name}_clocks[2 * launch + 1];
}}

)";

template <typename... Args>
std::string try_call(fmt::format_string<Args...> call, Args&&... args) {
  return fmt::format("  PF_V1_TRY({});\n", fmt::format(call, std::forward<Args>(args)...));
}

std::string_view x86_level(Isa isa) {
  if (isa == Isa::avx512) return "PF_V1_AVX512";
  return isa == Isa::avx2 ? "PF_V1_AVX2" : "PF_V1_SSE41";
}

/// A dim over the kernel's sizes, in terms of the caller's dims.
Dim at_launch(const Dim& dim, const Kernel& kernel, const Launch& launch) {
  return substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
    const auto found = std::ranges::find(kernel.sizes, atom);
    if (found == kernel.sizes.end()) return std::nullopt;
    return launch.sizes[found - kernel.sizes.begin()];
  });
}

class DriverWriter {
 public:
  DriverWriter(const Plan& plan, const Interface& interface, const CompileOptions& options)
      : plan_(plan),
        interface_(interface),
        options_(options),
        variants_(variants_of(options.target)),
        size_(interface.dims) {}

  std::string write() {
    // These fill the size table, so they come first, and in a fixed order.
    std::string checks;
    for (const std::string& line : check_statements(plan_.checks, plan_.limits, size_))
      checks += "  " + line + '\n';
    const std::string workspace = workspace_statements();
    const Statements launches = statements_text(plan_, interface_.name, options_.clocks, size_);
    const std::string shapes = shape_cases();
    std::string bindings = bind_statements(interface_.inputs, "input", "in");
    bindings += bind_statements(interface_.outputs, "output", "out");

    const auto room = [](size_t count) { return std::max<size_t>(count, 1); };
    using fmt::arg;
    return fmt::format(driver_template, arg("header", header_text(interface_)), arg("name", interface_.name),
                       arg("declarations", declarations()), arg("sizes", size_.count()),
                       arg("size_room", room(size_.count())), arg("slots", plan_.slots.size()),
                       arg("input_room", room(plan_.inputs.size())),
                       arg("output_room", room(plan_.outputs.size())), arg("range_checks", range_checks()),
                       arg("size_statements", size_.statements()), arg("checks", checks),
                       arg("workspace", workspace), arg("functions", launches.functions),
                       arg("launches", launches.body), arg("shapes", shapes),
                       arg("choose_variant", choose_variant()), arg("bindings", bindings));
  }

 private:
  std::string declarations() const {
    std::string text = options_.clocks ? fmt::format(clocks_template, fmt::arg("name", interface_.name)) : "";
    if (!plan_.constants.empty()) {
      text += fmt::format("extern PF_V1_HIDDEN char *const {};\n\n", weights_symbol(interface_.name));
    }
    for (size_t k = 0; k < plan_.kernels.size(); ++k) {
      const Kernel& kernel = plan_.kernels[k];
      std::vector<std::string_view> parameters(1 + kernel.buffers.size(), "void *");
      parameters.resize(parameters.size() + kernel.sizes.size(), "int32_t");
      std::vector<std::string> symbols;
      for (const Isa isa : variants_) symbols.push_back(kernel_symbol(interface_.name, kernel, isa));
      text += fmt::format("typedef int kernel{}({});\n", k, joined(parameters));
      text += fmt::format("PF_V1_HIDDEN kernel{} {};\n", k, joined(symbols));
      text += fmt::format("static kernel{0} *const k{0}[] = {{{1}}};\n\n", k, joined(symbols));
    }
    return text;
  }

  std::string choose_variant() const {
    if (!is_x86(variants_.front())) return "";
    return try_call("pf_v1_choose_x86(&call, {}, {}, &variant)", x86_level(variants_.front()),
                    x86_level(variants_.back()));
  }

  std::string range_checks() const {
    if (interface_.dims.empty()) return "";
    std::string text = try_call(R"(pf_check_pointer(call, dims, "dims"))");
    for (const auto& [identifier, name, range] : interface_.dims) {
      text += try_call("pf_check_range(call, dims->{}, {}, {}, {})", identifier, range.low, range.high,
                       c_string(quoted_if_needed(name)));
    }
    return text;
  }

  /// The scratch serves every variant, so that a workspace's size does not depend on the CPU.
  std::string workspace_statements() {
    std::string text;
    for (size_t i = 0; i < plan_.slots.size(); ++i) {
      text += fmt::format("  slot[{}] = pf_after_slot(slot[{}], {});\n", i + 1, i, size_(plan_.slots[i]));
    }
    std::set<Dim, DimOrder> needs;
    for (const Launch& launch : plan_.launches) {
      const Kernel& kernel = plan_.kernels[launch.kernel];
      const Dim links = launch.chain ? plan_.chains[*launch.chain].link_offsets.back() : 0;
      std::vector<Dim> varying;
      for (const auto& [size, variable] : launch.strip_variables) varying.push_back(kernel.sizes[size]);
      for (const Isa isa : variants_) {
        const ScheduleChoice* tuned = options_.tuning.find(kernel, isa);
        const Machine machine = machine_for(isa).tuned(tuned ? tuned->knobs : Knobs{});
        needs.insert(links + at_launch(scratch_bytes(kernel, machine, varying), kernel, launch));
      }
    }
    needs.erase(0);
    for (const Dim& bytes : needs) text += fmt::format("  scratch = pf_max(scratch, {});\n", size_(bytes));
    return text;
  }

  std::string shape_cases() {
    std::string text;
    for (size_t i = 0; i < interface_.outputs.size(); ++i) {
      const Shape& shape = interface_.outputs[i].type.shape;
      text += fmt::format("    case {}:\n", i);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        text += fmt::format("      if (shape) shape[{}] = {};\n", axis, size_(shape[axis]));
      }
      text += fmt::format("      return {};\n", shape.size());
    }
    return text;
  }

  std::string bind_statements(const std::vector<Interface::Tensor>& tensors, std::string_view role,
                              std::string_view array) {
    if (tensors.empty()) return "";
    std::string text = try_call(R"(pf_check_pointer(&call, {0}s, "{0}s"))", role);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const auto& [identifier, name, type] = tensors[i];
      text += try_call("pf_bind(&call, {}s->{}, {}, {}, &{}[{}])", role, identifier,
                       size_(element_count(type.shape)),
                       c_string(fmt::format("the {} {}", role, quoted_if_needed(name))), array, i);
    }
    return text;
  }

  const Plan& plan_;
  const Interface& interface_;
  const CompileOptions& options_;
  std::vector<Isa> variants_;
  SizeTable size_;
};

}  // namespace

std::string kernel_symbol(std::string_view library, const Kernel& kernel, Isa isa) {
  return fmt::format("{}_k{}_{}", library, kernel_id(kernel), machine_for(isa).name);
}

std::string driver_text(const Plan& plan, const Interface& interface, const CompileOptions& options) {
  return (options.clocks ? "#define _POSIX_C_SOURCE 199309L\n" : "") +
         DriverWriter(plan, interface, options).write();
}

}  // namespace primfuse
