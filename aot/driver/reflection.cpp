#include "aot/driver/reflection.h"

#include <algorithm>

#include "aot/driver/c_text.h"
#include "aot/driver/header.h"
#include "aot/driver/size_table.h"
#include "runtime/pf_runtime.h"

namespace primfuse {
namespace {

// Each array has a last element that is not counted, since C has no empty ones.
constexpr std::string_view source_template = R"({header}
#include "driver_checks.h"
#include "instance.h"

static const pf_dim_info dim_table[] = {{
{dim_rows}  {{0}}}};
static const pf_tensor_info tensor_table[] = {{
{tensor_rows}  {{0}}}};

static void extents_of(const void *given, int64_t *extents) {{
  const {name}_dims *dims = given;
  int64_t size[{sizes} + 1];
  const pf_float_mode mode = pf_enter_ieee();
{size_statements}  const int64_t all[] = {{{extents}0}};
  pf_leave_ieee(mode);
  memcpy(extents, all, sizeof all - sizeof *all);
}}

static const pf_model_info info = {{PF_RUNTIME_VERSION, "{name}", {on_gpu:d}, {dims}, {inputs}, {outputs},
  dim_table, tensor_table, tensor_table + {inputs}, extents_of}};

const pf_model_info *{name}_info(void) {{ return &info; }}

pf_status {name}_run_dlpack(const {name}_dims *dims, const pf_dl_tensor *inputs,
    const pf_dl_tensor *outputs, const pf_options *options) {{
  pf_v2_dl_call call = {{.model = &info, .inputs = inputs, .outputs = outputs}};
  void *pointers[{inputs} + {outputs} + 1] = {{0}};
  int64_t values[{dims} + 1] = {{0}}, extents[{axes} + 1];
  {name}_dims found;
  {name}_inputs in;
  {name}_outputs out;
  PF_V2_TRY(pf_v2_dl_open(&call, options, pointers));
  if (!dims) {{
    PF_V2_TRY(pf_v2_dl_find_dims(&call, values));
    dims = memcpy(&found, values, sizeof found);
  }}
  extents_of(dims, extents);
  /* The call says what is wrong with dims that it refuses. */
  if ({name}_output_shape(dims, 0, NULL) >= 0) PF_V2_TRY(pf_v2_dl_check_shapes(&call, extents));
{device_check}{wrap}  memcpy(&in, pointers, sizeof in);
  memcpy(&out, pointers + {inputs}, sizeof out);
  const pf_status status = {name}_run(dims, &in, &out, options);
{unwrap}  return status;
}}
)";

constexpr std::string_view device_check_template =
    R"(  PF_V2_HIDDEN pf_status {0}_find_instance(pf_v2_call *);
  PF_V2_TRY({0}_find_instance(&call.call));
  PF_V2_TRY(pf_v2_dl_check_device(&call, call.call.options.instance->device));
)";

int dlpack_code(DType dtype) {
  if (dtype == DType::boolean) return PF_BOOL;
  if (is_integer(dtype)) return is_signed(dtype) ? PF_INT : PF_UINT;
  return dtype == DType::bf16 ? PF_BFLOAT : PF_FLOAT;
}

std::string tensor_row(const Interface::Tensor& tensor, const Interface& interface) {
  const std::vector<Interface::Size>& dims = interface.dims;
  const TensorType type = with_fixed_dims(tensor.type, interface);
  std::string shape;
  std::string positions;
  for (const Dim& extent : type.shape) shape += fmt::format("{}, ", extent.constant().value_or(-1));
  for (const Dim& extent : tensor.type.shape) {
    const bool is_symbol = extent.atom() && extent.atom()->kind == Atom::Kind::symbol;
    positions += fmt::format(
        "{}, ", stage_of(extent) > 0 ? int64_t{PF_FOUND}
                : is_symbol
                    ? std::ranges::find(dims, extent.atom()->name, &Interface::Size::name) - dims.begin()
                    : -1);
  }
  const DType dtype = tensor.type.dtype;
  return fmt::format("  {{{}, {}, {}, {}, {}, (const int64_t[]){{{}0}}, (const int[]){{{}0}}, {}}},\n",
                     c_string(tensor.name), c_string(to_text(type)), dlpack_code(dtype), 8 * byte_size(dtype),
                     tensor.type.rank(), shape, positions, tensor.state.value_or(-1));
}

}  // namespace

std::string reflection_text(const Interface& interface) {
  SizeTable size(interface.dims);
  std::string dim_rows;
  std::string tensor_rows;
  std::string extents;
  int axes = 0;
  for (const auto& [identifier, name, range, fixed] : interface.dims)
    dim_rows += fmt::format("  {{{}, {}, {}}},\n", c_string(name), fixed.value_or(range.low),
                            fixed.value_or(range.high));
  for (const Interface::Tensor& tensor : concatenated(interface.inputs, interface.outputs)) {
    tensor_rows += tensor_row(tensor, interface);
    axes += tensor.type.rank();
    for (const Dim& extent : tensor.type.shape) extents += size(stage_of(extent) > 0 ? -1 : extent) + ", ";
  }
  const bool has_results = std::ranges::any_of(interface.outputs, &Interface::Tensor::is_found);
  const std::string wrap =
      fmt::format("  pf_result results[{}];\n  pf_v2_dl_wrap_results(&call, pointers, results);\n",
                  interface.inputs.size() + interface.outputs.size());
  using fmt::arg;
  return fmt::format(
      source_template, arg("header", header_text(interface)), arg("name", interface.name),
      arg("on_gpu", interface.on_gpu), arg("dims", interface.dims.size()),
      arg("inputs", interface.inputs.size()), arg("outputs", interface.outputs.size()),
      arg("dim_rows", dim_rows), arg("tensor_rows", tensor_rows), arg("sizes", size.count()),
      arg("size_statements", size.statements()), arg("extents", extents), arg("axes", axes),
      arg("wrap", has_results ? wrap : ""),
      arg("unwrap", has_results ? "  if (status == PF_OK) pf_v2_dl_unwrap_results(&call, results);\n" : ""),
      arg("device_check", interface.on_gpu ? fmt::format(device_check_template, interface.name) : ""));
}

}  // namespace primfuse
