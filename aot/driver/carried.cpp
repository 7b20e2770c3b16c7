#include "aot/driver/carried.h"

#include "aot/driver/c_text.h"
#include "aot/objects/weights_file.h"
#include "aot/workers/cache.h"

namespace primfuse {
namespace {

constexpr std::string_view carried_template =
    R"(static pf_v2_carry carry_of(const int64_t *size, pf_v2_carried *tensors) {{
{tensors}  return (pf_v2_carry){{{library:#x}u, {count}, tensors}};
}}

)";

constexpr std::string_view open_carry_template = R"(  pf_v2_carried tensors[{}];
  pf_v2_carry carry = carry_of(size, tensors);
  PF_V2_TRY(pf_v2_open_carry(&call, &carry));
  PF_V2_TRY(measure(&call, dims, call.options.workspace, &carry, &at));
)";

constexpr std::string_view carry_bytes_template = R"(  const pf_v2_call call = {{0}};
  layout at;
  pf_v2_carried tensors[{}];
  if (measure(&call, dims, false, NULL, &at) != PF_OK) return 0;
  const pf_v2_carry carry = carry_of(at.size, tensors);
  const int64_t bytes = pf_v2_carry_bytes(&carry);
  return pf_fits_memory(bytes) ? (size_t)bytes : 0;
)";

/// Of the name, the plan and any weights that the library holds.
uint64_t library_hash(const Plan& plan, const std::string& name, const CompileOptions& options) {
  std::string key = name + weights_layout(plan);
  for (size_t i = 0; !options.external_weights && i < plan.constants.size(); ++i) {
    const auto bytes = plan.constants[i].bytes();
    key += digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  return std::stoull(digest(key).substr(0, 2 * sizeof(uint64_t)), nullptr, /*base=*/16);
}

std::string carry_of_text(const Plan& plan, const std::string& name, const CompileOptions& options,
                          SizeTable& size) {
  std::string tensors;
  for (size_t i = 0; i < plan.carried.size(); ++i) {
    const Carried& tensor = plan.carried[i];
    // A library that is only timed takes zeros for a past of any length.
    const Dim first_length = tensor.past.constant() || options.clocks ? tensor.past : 0;
    std::string extents = "1";
    for (const Dim& extent : tensor.extents)
      extents = fmt::format("pf_mix({} + (uint64_t){})", extents, size(extent));
    const std::string sizes[] = {size(tensor.rows), size(tensor.position * byte_size(tensor.dtype)),
                                 extents,           size(first_length),
                                 size(tensor.past), size(tensor.needed)};
    tensors += fmt::format("  tensors[{}] = (pf_v2_carried){{{}, {}, {}, {}, {}}};\n", i,
                           c_string(quoted_if_needed(tensor.name)), tensor.room.has_value(), tensor.slides,
                           tensor.forgets, joined(sizes));
  }
  return fmt::format(carried_template, fmt::arg("tensors", tensors),
                     fmt::arg("library", library_hash(plan, name, options)),
                     fmt::arg("count", plan.carried.size()));
}

}  // namespace

CarriedText carried_text(const Plan& plan, const std::string& name, const CompileOptions& options,
                         SizeTable& size) {
  if (plan.carried.empty()) return {};
  return {carry_of_text(plan, name, options, size), fmt::format(open_carry_template, plan.carried.size()),
          fmt::format(carry_bytes_template, plan.carried.size())};
}

}  // namespace primfuse
