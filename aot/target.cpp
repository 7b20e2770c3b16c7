#include "aot/target.h"

#include "ir/error.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

Isa host_isa() {
  if (portable_target == Target::aarch64) return Isa::neon;
  switch (pf_v1_detect_x86()) {
    case PF_V1_AVX512: return Isa::avx512;
    case PF_V1_AVX2: return Isa::avx2;
    case PF_V1_SSE41: return Isa::sse41;
    case PF_V1_BELOW_SSE41: throw UsageError("--target host needs SSE4.1, which this CPU lacks");
    case PF_V1_BAD_CAP: throw UsageError("PRIMFUSE_ISA must be avx512, avx2 or sse41");
  }
  unreachable("unknown x86 level");
}

}  // namespace

std::vector<Isa> variants_of(Target target) {
  switch (target) {
    case Target::x86_64: return {Isa::avx512, Isa::avx2, Isa::sse41};
    case Target::aarch64: return {Isa::neon};
    case Target::cuda: return {Isa::cuda};
    case Target::host: return {host_isa()};
  }
  unreachable("unknown target");
}

}  // namespace primfuse
