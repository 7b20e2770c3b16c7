/* Models compute in IEEE's default mode, whatever the program has set: they round to nearest, keep subnormal
   numbers, and never trap. Each thread has a mode of its own. */
#ifndef PF_FLOAT_MODE_H
#define PF_FLOAT_MODE_H

#include <stdint.h>

#ifdef __x86_64__

/* MXCSR. Its flags only record what has happened. */
typedef uint32_t pf_float_mode;
enum { PF_IEEE_MODE = 0x1f80, PF_MODE_FLAGS = 0x3f };

static inline pf_float_mode pf_get_float_mode(void) {
  pf_float_mode mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

static inline void pf_set_float_mode(pf_float_mode mode) {
  __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#elif defined(__wasm__)

/* It has no other mode. */
typedef uint32_t pf_float_mode;
enum { PF_IEEE_MODE = 0, PF_MODE_FLAGS = 0 };

static inline pf_float_mode pf_get_float_mode(void) { return PF_IEEE_MODE; }
static inline void pf_set_float_mode(pf_float_mode mode) { (void)mode; }

#else

/* FPCR. */
typedef uint64_t pf_float_mode;
enum { PF_IEEE_MODE = 0, PF_MODE_FLAGS = 0 };

static inline pf_float_mode pf_get_float_mode(void) {
  pf_float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void pf_set_float_mode(pf_float_mode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#endif

/* Gives the mode to go back to. Setting one is slow, so a thread that is in IEEE's only looks. */
static inline pf_float_mode pf_enter_ieee(void) {
  const pf_float_mode before = pf_get_float_mode();
  if ((before & ~(pf_float_mode)PF_MODE_FLAGS) == PF_IEEE_MODE) return PF_IEEE_MODE;
  pf_set_float_mode(PF_IEEE_MODE);
  return before;
}

static inline void pf_leave_ieee(pf_float_mode before) {
  if (before != PF_IEEE_MODE) pf_set_float_mode(before);
}

#endif
