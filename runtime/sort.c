/* Selection and sorting of one row of keys. */
#include "driver_abi.h"
#include "kernel_abi.h"

/* Most blocks of a long row hold no key that is among the least, and one vector comparison shows that. */
enum { block_keys = 32, digit_bits = 8, digit_values = 256 };

typedef struct {
  const void* keys;
  bool wide;
} key_row;

static inline uint64_t key_at(key_row row, int64_t position) {
  return row.wide ? ((const uint64_t*)row.keys)[position] : ((const uint32_t*)row.keys)[position];
}

static inline bool precedes(key_row row, int32_t a, int32_t b) {
  const uint64_t x = key_at(row, a);
  const uint64_t y = key_at(row, b);
  return x < y || (x == y && a < b);
}

/* Puts `position` into the hole, or below it. No child in the heap comes after its parent. */
static void sift_down(key_row row, int32_t* heap, int64_t size, int64_t hole, int32_t position) {
  for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    child += child + 1 < size && precedes(row, heap[child], heap[child + 1]);
    if (precedes(row, heap[child], position)) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = position;
}

static bool has_key_below(const uint32_t* block, uint32_t limit) {
  unsigned found = 0;
  for (int i = 0; i < block_keys; ++i) found |= (unsigned)(block[i] < limit);
  return found;
}

static void select_by_heap(key_row row, int32_t length, int32_t* heap, int32_t count) {
  for (int32_t i = count - 1; i >= 0; --i) sift_down(row, heap, count, i, i);
  uint64_t worst = key_at(row, heap[0]);
  for (int32_t i = count; i < length;) {
    const int32_t end = length - i < block_keys ? length : i + block_keys;
    if (!row.wide && end - i == block_keys && !has_key_below((const uint32_t*)row.keys + i, (uint32_t)worst))
      i = end;
    for (; i < end; ++i) {
      if (key_at(row, i) >= worst) continue;
      sift_down(row, heap, count, 0, i);
      worst = key_at(row, heap[0]);
    }
  }
  for (int32_t size = count - 1; size > 0; --size) {
    const int32_t last = heap[size];
    heap[size] = heap[0];
    sift_down(row, heap, size, 0, last);
  }
}

/* An entry has 32 bits of a key above a position. Sorts stably by those bits, a digit at a time, and returns
   the array that has the result. */
static uint64_t* sort_by_digits(uint64_t* entries, uint64_t* spare, int32_t length) {
  uint64_t differences = 0;
  for (int32_t i = 0; i < length; ++i) differences |= entries[i] ^ entries[0];
  for (unsigned shift = 32; shift < 64; shift += digit_bits) {
    if ((differences >> shift) % digit_values == 0) continue;
    int32_t starts[digit_values + 1] = {0};
    for (int32_t i = 0; i < length; ++i) ++starts[(entries[i] >> shift) % digit_values + 1];
    for (int digit = 0; digit < digit_values; ++digit) starts[digit + 1] += starts[digit];
    for (int32_t i = 0; i < length; ++i) spare[starts[(entries[i] >> shift) % digit_values]++] = entries[i];
    uint64_t* sorted = spare;
    spare = entries;
    entries = sorted;
  }
  return entries;
}

/* Lists the positions of the keys whose first digit is no greater than that of the last one wanted. */
static int32_t list_candidates(key_row row, int32_t length, int32_t count, uint64_t* entries) {
  enum { lanes = 4 }; /* Counting a run of one digit in one place would wait for each store. */
  const unsigned shift = (row.wide ? 64U : 32U) - digit_bits;
  unsigned last_digit = digit_values - 1;
  if (count < length) {
    int32_t counts[digit_values][lanes] = {{0}};
    for (int32_t i = 0; i < length; ++i) ++counts[key_at(row, i) >> shift][(uint32_t)i % lanes];
    last_digit = 0;
    for (int32_t seen = 0;; ++last_digit) {
      for (int lane = 0; lane < lanes; ++lane) seen += counts[last_digit][lane];
      if (seen >= count) break;
    }
  }
  int32_t listed = 0;
  for (int32_t i = 0; i < length; ++i) {
    entries[listed] = (uint64_t)i;
    listed += key_at(row, i) >> shift <= last_digit;
  }
  return listed;
}

PF_V2_DEFINE int pf_v2_sort_row(const void* keys, int key_bytes, int32_t length, int32_t* positions,
                                int32_t count, void* worker) {
  const key_row row = {keys, key_bytes == 8};
  if (count <= PF_V2_MOST_IN_HEAP || count < length / PF_V2_MOST_IN_HEAP) {
    select_by_heap(row, length, positions, count);
    return 0;
  }
  uint64_t* both = pf_v2_allocate(worker, 2 * sizeof(uint64_t) * (uint64_t)length);
  if (!both) return 0;
  uint64_t* entries = both;
  const int32_t listed = list_candidates(row, length, count, entries);
  for (unsigned low_bit = 0; low_bit < 8U * (unsigned)key_bytes; low_bit += 32) {
    for (int32_t i = 0; i < listed; ++i) {
      const uint32_t position = (uint32_t)entries[i];
      entries[i] = key_at(row, position) >> low_bit << 32U | position;
    }
    entries = sort_by_digits(entries, entries == both ? both + length : both, listed);
  }
  for (int32_t i = 0; i < count; ++i) positions[i] = (int32_t)(uint32_t)entries[i];
  return pf_v2_release(worker, both);
}
