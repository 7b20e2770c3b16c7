/* The arithmetic and the checks that a generated driver applies to its arguments. */
#ifndef PF_DRIVER_CHECKS_H
#define PF_DRIVER_CHECKS_H

#include <math.h>
#include <string.h>

#include "driver_abi.h"
#include "float_mode.h"

/* The result of arithmetic that overflowed. Like NaN, it goes through every operation. */
#define PF_OVERFLOW INT64_MIN

static inline bool pf_overflowed(int64_t a, int64_t b) { return a == PF_OVERFLOW || b == PF_OVERFLOW; }

static inline int64_t pf_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  return pf_overflowed(a, b) || __builtin_add_overflow(a, b, &sum) ? PF_OVERFLOW : sum;
}

static inline int64_t pf_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  return pf_overflowed(a, b) || __builtin_mul_overflow(a, b, &product) ? PF_OVERFLOW : product;
}

static inline int64_t pf_floor_div(int64_t a, int64_t b) {
  if (pf_overflowed(a, b)) return PF_OVERFLOW;
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t pf_min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t pf_max(int64_t a, int64_t b) {
  if (pf_overflowed(a, b)) return PF_OVERFLOW;
  return a > b ? a : b;
}

static inline int64_t pf_broadcast(int64_t a, int64_t b) {
  if (pf_overflowed(a, b)) return PF_OVERFLOW;
  return a != 1 ? a : b;
}

/* Sizes that go through reals. A call for each step keeps a compiler from fusing two roundings into one. */
static inline double pf_as_f32(float value) { return value; }
static inline double pf_as_f64(double value) { return value; }
static inline double pf_real_max(double a, double b) { return __builtin_isnan(a) || a > b ? a : b; }
static inline double pf_real_min(double a, double b) { return __builtin_isnan(a) || a < b ? a : b; }

static inline int64_t pf_truncate(double value) {
  return __builtin_isnan(value) ? 0 : (int64_t)pf_real_max(pf_real_min(value, INT32_MAX), -INT32_MAX);
}

/* Rounds up to the alignment. */
static inline int64_t pf_align(int64_t bytes) {
  return pf_mul(pf_floor_div(pf_add(bytes, PF_V2_ALIGNMENT - 1), PF_V2_ALIGNMENT), PF_V2_ALIGNMENT);
}

/* Where the slot after this one starts. An empty slot still has room for an element 0. */
static inline int64_t pf_after_slot(int64_t offset, int64_t bytes) {
  return pf_add(offset, pf_align(pf_max(bytes, 1)));
}

static inline pf_status pf_check_pointer(const pf_v2_call* call, const void* pointer, const char* what) {
  return pointer ? PF_OK : pf_v2_fail(call, PF_ERROR_NULL_POINTER, "%s is NULL", what);
}

static inline pf_status pf_check_range(const pf_v2_call* call, int64_t value, int64_t low, int64_t high,
                                       const char* name) {
  if (low <= value && value <= high) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_DIMS, "the dim %s must be in %lld..%lld, but is %lld", name,
                    (long long)low, (long long)high, (long long)value);
}

static inline pf_status pf_check_overflow(const pf_v2_call* call, const int64_t* values, int count) {
  for (int i = 0; i < count; ++i) {
    if (values[i] == PF_OVERFLOW) {
      return pf_v2_fail(call, PF_ERROR_TOO_LARGE, "the dims are so large that a size overflows 64 bits");
    }
  }
  return PF_OK;
}

static inline pf_status pf_check_limit(const pf_v2_call* call, int64_t value, const char* what) {
  if (-INT32_MAX <= value && value <= INT32_MAX) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_TOO_LARGE, "%s is %lld, but a tensor may have at most %d elements", what,
                    (long long)value, INT32_MAX);
}

static inline pf_status pf_check_true(const pf_v2_call* call, int64_t flag, const char* why) {
  return flag ? PF_OK : pf_v2_fail(call, PF_ERROR_DIMS, "%s", why);
}

static inline pf_status pf_check_equal(const pf_v2_call* call, int64_t a, int64_t b, const char* why) {
  if (a == b) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_DIMS, "%s: %lld != %lld", why, (long long)a, (long long)b);
}

static inline pf_status pf_check_at_most(const pf_v2_call* call, int64_t a, int64_t b, const char* why) {
  if (a <= b) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_DIMS, "%s: %lld > %lld", why, (long long)a, (long long)b);
}

static inline pf_status pf_check_equal_or_one(const pf_v2_call* call, int64_t a, int64_t b, const char* why) {
  if (a == b || a == 1) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_DIMS, "%s: %lld is neither %lld nor 1", why, (long long)a, (long long)b);
}

static inline pf_status pf_check_found(const pf_v2_call* call, int64_t value, int64_t low, int64_t high,
                                       const char* what) {
  if (low <= value && value <= high) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_DIMS, "%s must be in %lld..%lld, but the data makes it %lld", what,
                    (long long)low, (long long)high, (long long)value);
}

/* The mixing step of the generator SplitMix64. */
static inline uint64_t pf_mix(uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

static inline int64_t pf_draw(pf_v2_call* call) {
  return (int64_t)pf_mix(pf_mix(call->options.seed) + ++call->draws * 0x9e3779b97f4a7c15U);
}

/* As much of a result as the call may write. */
static inline int64_t pf_result_bytes(const pf_result* result) {
  return !result->data ? 0 : result->capacity < PTRDIFF_MAX ? (int64_t)result->capacity : PTRDIFF_MAX;
}

/* The first position in use of a carried tensor. The tensors move only now, so that an earlier error loses
 * nothing. */
static inline char* pf_carried_data(pf_v2_carry* carry, int tensor) {
  if (carry->must_move) pf_v2_move_carried(carry);
  const pf_v2_place* at = &carry->tensors[tensor].place;
  return carry->block + at->offset + at->start * at->position_bytes;
}

static inline void pf_keep(pf_v2_carry* carry, int tensor, int64_t dropped, int64_t length,
                           const char* source) {
  carry->tensors[tensor].dropped = dropped;
  carry->tensors[tensor].length = length;
  carry->tensors[tensor].source = source;
}

/* Its positions beyond those that the call needs. */
static inline int64_t pf_room(const pf_v2_carry* carry, int tensor) {
  return carry ? carry->tensors[tensor].place.capacity - carry->tensors[tensor].needed : 0;
}

/* One of the caller's buffers: an input, an output or the workspace. */
typedef struct {
  const char* what;
  int state; /* The position of the input that it may replace, or -1. */
} pf_port;

/* As much of the caller's workspace as the call uses. */
static inline int64_t pf_workspace_used(const pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes) {
  const size_t needed = call->options.workspace ? pf_v2_workspace_bytes(call, slot_bytes, scratch_bytes) : 0;
  return needed <= call->options.workspace_bytes ? (int64_t)needed : 0;
}

/* Checks the caller's buffers, of which the first `inputs` are only read, and replaces the empty ones. */
static inline pf_status pf_bind(const pf_v2_call* call, const pf_port* ports, const int64_t* bytes,
                                int inputs, int count, void** buffers) {
  for (int i = 0; i < count; ++i) {
    if (bytes[i] == 0) buffers[i] = call->nothing;
    PF_V2_TRY(pf_check_pointer(call, buffers[i], ports[i].what));
    if (sizeof(size_t) < sizeof(int64_t) && !pf_fits_memory(bytes[i]))
      return pf_v2_fail(call, PF_ERROR_TOO_LARGE, "%s would not fit in memory", ports[i].what);
    if (i < inputs || bytes[i] == 0) continue;
    for (int other = 0; other < i; ++other) {
      const uintptr_t ahead = (uintptr_t)buffers[i] - (uintptr_t)buffers[other];
      if (ahead >= (uint64_t)bytes[other] && -ahead >= (uint64_t)bytes[i]) continue;
      if (bytes[other] == 0 || (other == ports[i].state && ahead == 0)) continue;
      return pf_v2_fail(call, PF_ERROR_TENSOR, "%s overlaps %s", ports[i].what, ports[other].what);
    }
  }
  return PF_OK;
}

#endif
