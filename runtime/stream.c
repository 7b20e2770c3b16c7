/* Stores that bypass the caches. Halide cannot emit them, so a kernel hands over a few vectors at a time. */
#include <string.h>

#include "driver_abi.h"
#include "kernel_abi.h"

#if defined(__x86_64__)

/* The compilers' intrinsics differ, and their header takes longer to compile than the whole runtime. */
#define STREAM(instruction, constraint, type, to, from)                                        \
  do {                                                                                         \
    type piece;                                                                                \
    memcpy(&piece, from, sizeof piece);                                                        \
    __asm__ volatile(instruction " {%1, %0|%0, %1}" : "=m"(*(type*)(to)) : constraint(piece)); \
  } while (0)

typedef float bytes16 __attribute__((vector_size(16), may_alias));
typedef float bytes32 __attribute__((vector_size(32), may_alias));
typedef float bytes64 __attribute__((vector_size(64), may_alias));
typedef uint32_t bytes4 __attribute__((may_alias));

/* The CPU joins these pieces, and those of the next call, into whole cache lines. */
static int stream_unaligned(char* to, const char* from, int bytes) {
  if ((uintptr_t)to % sizeof(bytes4) != 0) {
    memcpy(to, from, bytes);
    return 0;
  }
  int i = 0;
  for (; (uintptr_t)(to + i) % sizeof(bytes16) != 0; i += 4) STREAM("movnti", "r", bytes4, to + i, from + i);
  for (; i + 16 <= bytes; i += 16) STREAM("movntps", "x", bytes16, to + i, from + i);
  for (; i < bytes; i += 4) STREAM("movnti", "r", bytes4, to + i, from + i);
  return 0;
}

PF_V2_DEFINE __attribute__((target("avx2"))) int pf_v2_stream_avx2(char* to, const char* from, int bytes) {
  if ((uintptr_t)to % sizeof(bytes32) != 0) return stream_unaligned(to, from, bytes);
  for (int i = 0; i < bytes; i += 32) STREAM("vmovntps", "x", bytes32, to + i, from + i);
  return 0;
}

PF_V2_DEFINE __attribute__((target("avx512f"))) int pf_v2_stream_avx512(char* to, const char* from,
                                                                        int bytes) {
  if ((uintptr_t)to % sizeof(bytes64) != 0) return stream_unaligned(to, from, bytes);
  for (int i = 0; i < bytes; i += 64) STREAM("vmovntps", "v", bytes64, to + i, from + i);
  return 0;
}

PF_V2_DEFINE int pf_v2_stream_fence(void) {
  __asm__ volatile("sfence" ::: "memory");
  return 0;
}

#endif
