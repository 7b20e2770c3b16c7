#include "cpu.h"

#include <string.h>

#include "system.h"

#if defined(__x86_64__)
#include <cpuid.h>

static pf_v2_cpu_bits reported_bits(void) {
  pf_v2_cpu_bits cpu = {{0}};
  uint32_t* word = cpu.words;
  unsigned subleaves = 0, unused = 0;
  __get_cpuid(1, &unused, &unused, &word[PF_V2_CPUID_1_ECX], &unused);
  __get_cpuid_count(7, 0, &subleaves, &word[PF_V2_CPUID_7_EBX], &word[PF_V2_CPUID_7_ECX],
                    &word[PF_V2_CPUID_7_EDX]);
  if (subleaves >= 1) __get_cpuid_count(7, 1, &word[PF_V2_CPUID_7_1_EAX], &unused, &unused, &unused);
  if (word[PF_V2_CPUID_1_ECX] & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(word[PF_V2_XCR0]), "=d"(unused) : "c"(0));
  return cpu;
}
#elif defined(__aarch64__)
static pf_v2_cpu_bits reported_bits(void) { return pf_v2_arm_bits(); }
#else
static pf_v2_cpu_bits reported_bits(void) { return (pf_v2_cpu_bits){{0}}; }
#endif

typedef struct {
  bool is_known;
  pf_v2_setting cap;
  pf_v2_cpu_bits cpu;
} machine_facts;

static machine_facts ask_system(void) {
  return (machine_facts){true, pf_v2_read_setting("PRIMFUSE_ISA"), reported_bits()};
}

static machine_facts at_load;

#if defined(_WIN32) || defined(__APPLE__)
/* Asking allocates or makes system calls here, which a real-time call must not. */
PF_V2_AT_LOAD(ask_early) { at_load = ask_system(); }
#endif

static bool meets(const pf_v2_cpu_bits* cpu, const pf_v2_cpu_bits* needs) {
  for (int i = 0; i < PF_V2_CPU_WORDS; ++i) {
    if (needs->words[i] & ~cpu->words[i]) return false;
  }
  return true;
}

static pf_status refuse_cap(const pf_v2_call* call, const pf_v2_variants* variants) {
  char names[256] = "";
  for (int i = 0; i < variants->count; ++i) {
    const char* before = i == 0 ? "" : i + 1 < variants->count ? ", " : " or ";
    strncat(names, before, sizeof names - strlen(names) - 1);
    strncat(names, variants->all[i].name, sizeof names - strlen(names) - 1);
  }
  return pf_v2_fail(call, PF_ERROR_CPU, "PRIMFUSE_ISA must be %s", names);
}

PF_V2_DEFINE pf_status pf_v2_choose_variant(const pf_v2_call* call, const pf_v2_variants* variants,
                                            int* variant) {
  *variant = __atomic_load_n(variants->chosen, __ATOMIC_RELAXED);
  if (*variant >= 0) return PF_OK;

  const machine_facts facts = at_load.is_known ? at_load : ask_system();
  int best = 0;
  while (*facts.cap.text && strcmp(facts.cap.text, variants->all[best].name) != 0) {
    if (++best == variants->count) return refuse_cap(call, variants);
  }
  for (int i = best > variants->first ? best : variants->first; i < variants->end; ++i) {
    if (!meets(&facts.cpu, &variants->all[i].needs)) continue;
    /* Threads that race here store the same value. */
    *variant = i - variants->first;
    __atomic_store_n(variants->chosen, *variant, __ATOMIC_RELAXED);
    return PF_OK;
  }
  return pf_v2_fail(call, PF_ERROR_CPU, "the library needs %s, which this CPU or PRIMFUSE_ISA rules out",
                    variants->all[variants->end - 1].name);
}
