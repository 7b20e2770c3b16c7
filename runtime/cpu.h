/* Chooses among a library's variants. The driver lists them, from the table in machine/variants.cpp. */
#ifndef PF_V2_CPU_H
#define PF_V2_CPU_H

#include "driver_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The words in which a CPU reports its features. */
typedef enum {
  PF_V2_CPUID_1_ECX,
  PF_V2_CPUID_7_EBX,
  PF_V2_CPUID_7_ECX,
  PF_V2_CPUID_7_EDX,
  PF_V2_CPUID_7_1_EAX, /* Leaf 7, subleaf 1. */
  PF_V2_XCR0,          /* The registers that the system saves. */
  PF_V2_HWCAP,         /* AArch64's, from Linux. */
  PF_V2_HWCAP2,
  PF_V2_CPU_WORDS
} pf_v2_cpu_word;

typedef struct {
  uint32_t words[PF_V2_CPU_WORDS];
} pf_v2_cpu_bits;

typedef struct {
  const char* name;
  pf_v2_cpu_bits needs;
} pf_v2_variant;

typedef struct {
  const pf_v2_variant* all; /* Those of the architecture, best first. PRIMFUSE_ISA may name any. */
  int count;
  int first, end; /* The library has code for these. */
  int* chosen;    /* Starts as -1, and then keeps the choice. */
} pf_v2_variants;

/* The best variant that the CPU, the system and PRIMFUSE_ISA allow, counted from `first`. */
PF_V2_HIDDEN pf_status pf_v2_choose_variant(const pf_v2_call* call, const pf_v2_variants* variants,
                                            int* variant);

/* The rest is for Linux. It refuses a mask with fewer bits than it has processors. This has four times its
 * limit. */
typedef struct {
  uint64_t words[512];
} pf_v2_processors;

/* Finds all that the process had when this code was loaded, or that any of its threads has now. So it does
   not matter whether the caller is pinned. Returns how many threads they and the cgroup's quota keep busy. */
PF_V2_HIDDEN int pf_v2_find_processors(pf_v2_processors* found);

/* Lets the calling thread run on them. */
PF_V2_HIDDEN void pf_v2_use_processors(const pf_v2_processors* processors);

#ifdef __cplusplus
}
#endif

#endif
