/* Shares out the strips of a chain of kernels. */
#include "driver_abi.h"
#include "kernel_abi.h"

/* With this many strips for each thread, the last ones leave no thread idle for long. */
enum { strips_per_thread = 8 };

typedef struct {
  const pf_v2_chain* chain;
  int64_t runs;
  int64_t unit; /* Runs start at its multiples, and their lengths differ by at most one of it. */
} cut_chain;

static int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

static int run_strip(void* worker, int task, uint8_t* closure) { /* NOLINT(readability-non-const-parameter) */
  const cut_chain* cut = (const cut_chain*)closure;
  const pf_v2_chain* chain = cut->chain;
  const int last = chain->rank - 1;
  int64_t strip[PF_V2_STRIP_RANK + 1];
  const int64_t extent = chain->extents[last], units = ceil_div(extent, cut->unit), run = task % cut->runs;
  strip[last] = run * units / cut->runs * cut->unit;
  const int64_t end = (run + 1) * units / cut->runs * cut->unit;
  strip[PF_V2_STRIP_RANK] = (end < extent ? end : extent) - strip[last];
  int64_t outer = task / cut->runs;
  for (int axis = last - 1; axis >= 0; outer /= chain->extents[axis--])
    strip[axis] = outer % chain->extents[axis];

  char* links = pf_v2_allocate(worker, (uint64_t)chain->link_bytes);
  if (!links) return 0;
  chain->run(worker, chain, strip, links);
  return pf_v2_release(worker, links);
}

/* Into the longest runs that give all threads about the same work. */
static cut_chain cut_evenly(const pf_v2_chain* chain, int64_t outer, int threads) {
  const int64_t extent = chain->extents[chain->rank - 1];
  const int64_t tile_rows = chain->tile_rows;
  const int64_t longest =
      chain->longest > 2 * tile_rows ? chain->longest / tile_rows * tile_rows : chain->longest;
  int64_t runs = chain->longest < extent ? ceil_div(extent, longest) : 1;
  while (outer * runs % threads != 0 && outer * runs < (int64_t)strips_per_thread * threads &&
         extent >= (runs + 1) * chain->shortest) {
    ++runs;
  }
  const int64_t even = ceil_div(extent, runs);
  const int64_t whole_tiles = ceil_div(even, tile_rows) * tile_rows;
  return (cut_chain){chain, runs, even > 8 * tile_rows && whole_tiles <= longest ? tile_rows : 1};
}

PF_V2_DEFINE void pf_v2_run_chain(pf_v2_worker* worker, const pf_v2_chain* chain) {
  const int64_t extent = chain->extents[chain->rank - 1];
  int64_t outer = 1;
  for (int axis = 0; axis + 1 < chain->rank; ++axis) outer *= chain->extents[axis];
  if (outer <= 0 || extent <= 0) return;

  const int threads = worker->call->threads;
  cut_chain cut = cut_evenly(chain, outer, threads);
  const int strips = (int)(outer * cut.runs);
  if (strips > threads / 2) {
    pf_v2_parallel_for(worker, run_strip, 0, strips, (uint8_t*)&cut);
    return;
  }
  /* The kernels' own loops keep more threads busy. */
  for (int i = 0; i < strips; ++i) run_strip(worker, i, (uint8_t*)&cut);
}
