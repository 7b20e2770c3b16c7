#include "aot/target.h"

#include "ir/error.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

Isa host_isa() {
  const int level = pf_v1_cpu_level();
  if (level == PF_V1_BELOW_SSE41) throw UsageError("--target host needs SSE4.1, which this CPU lacks");
  char message[256] = "";
  const pf_v1_call call{.options = {.error_message = message, .error_message_bytes = sizeof message}};
  if (int variant = 0; pf_v1_choose_variant(&call, 0, level, &variant) != PF_OK) throw UsageError(message);
  return variants_of(portable_target).at(level);
}

}  // namespace

std::vector<Isa> variants_of(Target target) {
  switch (target) {
    case Target::x86_64: return {Isa::avx512, Isa::avx2, Isa::sse41};
    case Target::aarch64: return {Isa::neon82, Isa::neon};
    case Target::cuda: return {Isa::cuda};
    case Target::host: return {host_isa()};
  }
  unreachable("unknown target");
}

Isa variant_at_level(Target target, int level) {
  const std::vector<Isa> variants = variants_of(target);
  return variants.at(variants.size() == 1 ? 0 : level);
}

int level_of(Isa isa) {
  return static_cast<int>(isa) - static_cast<int>(is_arm(isa) ? Isa::neon82 : Isa::avx512);
}

}  // namespace primfuse
