/* Chooses among a library's variants. */
#include <stdlib.h>
#include <string.h>

#include "driver_abi.h"

#if defined(__x86_64__)
#include <cpuid.h>

static const char* const level_names[] = {"avx512", "avx2", "sse41", NULL};
static const char* const all_names = "avx512, avx2 or sse41";

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int hardware_level(void) {
  /* The bits of XCR0 for the registers that the operating system saves. */
  enum { saves_ymm = 0x06, saves_zmm = 0xe6 };

  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has_all(ecx, bit_SSSE3 | bit_SSE4_1)) {
    return PF_V1_BELOW_SSE41;
  }
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_SSE4_2 | bit_POPCNT)) return PF_V1_SSE41;

  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  /* LLVM takes AVX2 to mean Haswell, and so uses BMI as well. */
  if (!has_all(saved, saves_ymm) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
      !has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return PF_V1_SSE41;
  }
  const unsigned skylake = bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ;
  return has_all(saved, saves_zmm) && has_all(ebx, skylake) ? PF_V1_AVX512 : PF_V1_AVX2;
}
#else
#include <sys/auxv.h>

static const char* const level_names[] = {"neon82", "neon", NULL};
static const char* const all_names = "neon82 or neon";

static int hardware_level(void) {
  const unsigned long wanted = HWCAP_FPHP | HWCAP_ASIMDHP | HWCAP_ASIMDDP;
  return (getauxval(AT_HWCAP) & wanted) == wanted ? PF_V1_NEON82 : PF_V1_NEON;
}
#endif

static int allowed_level(void) {
  const char* cap = getenv("PRIMFUSE_ISA");
  if (!cap || !*cap) return 0;
  for (int level = 0; level_names[level]; ++level) {
    if (strcmp(cap, level_names[level]) == 0) return level;
  }
  return PF_V1_BAD_CAP;
}

PF_V1_DEFINE int pf_v1_cpu_level(void) {
  /* Threads that race here store the same value. */
  static int known = -1;
  int level = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (level < 0) {
    const int hardware = hardware_level(), allowed = allowed_level();
    level = hardware > allowed ? hardware : allowed;
    __atomic_store_n(&known, level, __ATOMIC_RELAXED);
  }
  return level;
}

PF_V1_DEFINE pf_status pf_v1_choose_variant(const pf_v1_call* call, int best, int least, int* variant) {
  const int level = pf_v1_cpu_level();
  if (level == PF_V1_BAD_CAP) return pf_v1_fail(call, PF_ERROR_CPU, "PRIMFUSE_ISA must be %s", all_names);
  if (level > least) {
    return pf_v1_fail(call, PF_ERROR_CPU, "the library needs %s, which this CPU or PRIMFUSE_ISA rules out",
                      level_names[least]);
  }
  *variant = level > best ? level - best : 0;
  return PF_OK;
}
