/* Selection and sorting of rows of keys, by a heap of positions that lives in the result. */
#include "driver_abi.h"
#include "kernel_abi.h"

/* About as much work as repays a task. */
enum { KEYS_PER_TASK = 4096 };

typedef struct {
  const char* keys;
  int64_t* positions;
  int64_t rows, length, count, rows_per_task;
  int key_bytes;
} sort_job;

typedef struct {
  const void* keys;
  bool wide;
} key_row;

static inline uint64_t key_at(key_row row, int64_t position) {
  return row.wide ? ((const uint64_t*)row.keys)[position] : ((const uint32_t*)row.keys)[position];
}

static inline bool precedes(key_row row, int64_t a, int64_t b) {
  const uint64_t x = key_at(row, a);
  const uint64_t y = key_at(row, b);
  return x < y || (x == y && a < b);
}

/* Puts `position` into the hole, or below it. No child in the heap comes after its parent. */
static void sift_down(key_row row, int64_t* heap, int64_t size, int64_t hole, int64_t position) {
  for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    child += child + 1 < size && precedes(row, heap[child], heap[child + 1]);
    if (precedes(row, heap[child], position)) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = position;
}

static void sort_row(key_row row, int64_t length, int64_t* heap, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) sift_down(row, heap, count, i, i);
  uint64_t worst = key_at(row, heap[0]);
  for (int64_t i = count; i < length; ++i) {
    if (key_at(row, i) >= worst) continue;
    sift_down(row, heap, count, 0, i);
    worst = key_at(row, heap[0]);
  }
  for (int64_t size = count - 1; size > 0; --size) {
    const int64_t last = heap[size];
    heap[size] = heap[0];
    sift_down(row, heap, size, 0, last);
  }
}

static int sort_rows(void* worker, int task, uint8_t* closure) { /* NOLINT(readability-non-const-parameter) */
  (void)worker;
  const sort_job* job = (const sort_job*)closure;
  const int64_t first = task * job->rows_per_task;
  for (int64_t i = first; i < job->rows && i < first + job->rows_per_task; ++i) {
    const key_row row = {job->keys + i * job->length * job->key_bytes, job->key_bytes == 8};
    sort_row(row, job->length, job->positions + i * job->count, job->count);
  }
  return 0;
}

PF_V1_DEFINE void pf_v2_sort(pf_v1_worker* worker, const void* keys, int key_bytes, void* positions,
                             int64_t rows, int64_t length, int64_t count) {
  if (rows == 0 || count == 0) return;
  sort_job job = {keys, positions, rows, length, count, KEYS_PER_TASK / length + 1, key_bytes};
  pf_v2_parallel_for(worker, sort_rows, 0, (int)((rows - 1) / job.rows_per_task + 1), (uint8_t*)&job);
}
