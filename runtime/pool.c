/* A pool for loops that take a few microseconds.

   A loop is cut into chunks, and each thread is dealt a contiguous share of them. The owner claims chunks
   from the front of its share, and then steals from the back of the others. A claim is one compare-exchange,
   and only a thread with a claim reads the loop, so a loop ends when its chunks are done: nobody joins or
   leaves it, and nobody waits for a thread that is asleep. */
#include "pool.h"

#include <stdlib.h>

#include "float_mode.h"
#include "system.h"

#ifndef __wasm__

enum {
  max_threads = 4095, /* What a chunk_range holds. */
  max_chunks_per_share = 64,
  /* How long a thread spins before it gives up its core. It spans the gap between back-to-back calls. */
  spin_nanoseconds = 300000,
  spins_per_clock_reading = 128,
};

/* Two cache lines, because CPUs fetch them in pairs. */
#define ON_ITS_OWN __attribute__((aligned(128)))

/* The chunks [next, end) of a loop that workers [0, threads) may run. Read and written as one word. */
typedef struct __attribute__((aligned(8))) {
  uint32_t next : 20, threads : 12;
  uint32_t end;
} chunk_range;

typedef struct {
  /* All that a thread needs to start work arrives in the cache line that it spins on. */
  chunk_range unclaimed;
  pf_v2_loop loop;
  int chunk_size;

  bool asleep ON_ITS_OWN;
  pf_v2_thread thread;
} share;

static struct {
  share* shares; /* NULL until the pool starts. */
  int threads;
  bool stopping;
  bool held ON_ITS_OWN;
  int unfinished_chunks ON_ITS_OWN;
} pool;

static int count_threads(void) {
  const pf_v2_setting setting = pf_v2_read_setting("PRIMFUSE_NUM_THREADS");
  long count = strtol(setting.text, NULL, 10);
  if (count < 1) count = pf_v2_count_processors();
  return count < max_threads ? (int)count : max_threads;
}

PF_V2_DEFINE int pf_v2_pool_size(void) {
  static int known;
  int size = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (size != 0) return size;
  /* The first answer stands, since workspaces are sized by it. */
  const int counted = count_threads();
  return __atomic_compare_exchange_n(&known, &size, counted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
             ? counted
             : size;
}

typedef struct {
  unsigned spins;
  int64_t deadline;
} spinner;

/* Pauses briefly. Returns false each time that the spinner has been at it for spin_nanoseconds. */
static bool spin(spinner* state) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  if (++state->spins % spins_per_clock_reading != 0) return true;
  const int64_t now = pf_v2_now();
  if (state->deadline == 0) state->deadline = now + spin_nanoseconds;
  if (now < state->deadline) return true;
  state->deadline = 0;
  return false;
}

static chunk_range unclaimed_of(share* some) {
  chunk_range range;
  __atomic_load(&some->unclaimed, &range, __ATOMIC_RELAXED);
  return range;
}

/* A chunk for worker `self`, or -1. A late thief may meet a later loop, with no scratch for it. */
static int claim(share* from, int self, bool is_owner) {
  chunk_range range = unclaimed_of(from);
  while (range.next < range.end && self < range.threads) {
    chunk_range rest = range;
    const uint32_t chunk = is_owner ? rest.next++ : --rest.end;
    if (__atomic_compare_exchange(&from->unclaimed, &range, &rest, true, __ATOMIC_ACQUIRE,
                                  __ATOMIC_RELAXED)) {
      return (int)chunk;
    }
  }
  return -1;
}

/* Runs what is left of a worker's own share, and then of the others. */
static void work(int self, int threads) {
  for (int step = 0; step < threads; ++step) {
    share* from = &pool.shares[self + step < threads ? self + step : self + step - threads];
    int done = 0;
    for (int chunk; (chunk = claim(from, self, step == 0)) >= 0; ++done) {
      /* A copy, so that tasks do not wait for a line that thieves are writing. */
      const pf_v2_loop loop = from->loop;
      const int begin = chunk * from->chunk_size;
      const int left = loop.count - begin;
      pf_v2_run_tasks(&loop, self, begin, begin + (left < from->chunk_size ? left : from->chunk_size));
    }
    if (done > 0) __atomic_fetch_sub(&pool.unfinished_chunks, done, __ATOMIC_RELEASE);
  }
}

/* A loop dealt just as a worker falls asleep may not wake it. Then the others steal its share. */
static void sleep_until_woken(share* own) {
  __atomic_store_n(&own->asleep, true, __ATOMIC_SEQ_CST);
  pf_v2_sleep(&own->thread);
}

static void wake(share* other) {
  if (!__atomic_load_n(&other->asleep, __ATOMIC_RELAXED)) return;
  __atomic_store_n(&other->asleep, false, __ATOMIC_RELAXED);
  pf_v2_wake(&other->thread);
}

static void worker_main(void* argument) {
  share* own = argument;
  const int self = (int)(own - pool.shares);
  /* A thread inherits its mode from the caller who happened to start the pool. */
  pf_set_float_mode(PF_IEEE_MODE);
  spinner idle = {0};
  while (!__atomic_load_n(&pool.stopping, __ATOMIC_RELAXED)) {
    const chunk_range range = unclaimed_of(own);
    if (range.next < range.end) {
      work(self, range.threads);
      idle = (spinner){0};
    } else if (!spin(&idle)) {
      /* Stay up for the next kernel, unless the present call leaves this worker out. */
      const bool wanted =
          __atomic_load_n(&pool.held, __ATOMIC_RELAXED) && self < unclaimed_of(&pool.shares[0]).threads;
      if (wanted) {
        pf_v2_yield();
      } else {
        sleep_until_woken(own);
      }
    }
  }
}

PF_V2_DEFINE void pf_v2_pool_run(const pf_v2_loop* loop, int threads) {
  if (threads > pool.threads) threads = pool.threads;
  if (threads > loop->count) threads = loop->count;
  const int chunk_size = (loop->count - 1) / (threads * max_chunks_per_share) + 1;
  const int chunks = (loop->count - 1) / chunk_size + 1;

  __atomic_store_n(&pool.unfinished_chunks, chunks, __ATOMIC_RELAXED);
  for (int i = 0; i < threads; ++i) {
    share* dealt = &pool.shares[i];
    chunk_range range = {.next = chunks * i / threads, .threads = threads, .end = chunks * (i + 1) / threads};
    dealt->loop = *loop;
    dealt->chunk_size = chunk_size;
    __atomic_store(&dealt->unclaimed, &range, __ATOMIC_RELEASE);
  }
  for (int i = 1; i < threads; ++i) wake(&pool.shares[i]);

  work(0, threads);
  spinner waiting = {0};
  while (__atomic_load_n(&pool.unfinished_chunks, __ATOMIC_ACQUIRE) != 0) {
    if (!spin(&waiting)) pf_v2_yield();
  }
}

/* The child of a fork has none of the threads. It starts its own when it needs them. */
static void forget_threads(void) {
  pf_v2_free_aligned(pool.shares);
  pool.shares = NULL;
  pool.held = false;
}

/* Starts as many threads as the system allows. */
static bool start(void) {
  if (!pf_v2_prepare_threads(forget_threads)) return false;
  const int size = pf_v2_pool_size();
  pool.shares = pf_v2_allocate_aligned(__alignof__(share), size * sizeof(share));
  if (!pool.shares) return false;
  for (int i = 0; i < size; ++i) pool.shares[i] = (share){.thread = {worker_main, &pool.shares[i]}};
  int started = 1;
  while (started < size && pf_v2_start_thread(&pool.shares[started].thread)) ++started;
  pool.threads = started;
  return true;
}

static bool try_to_hold(void) {
  return !__atomic_load_n(&pool.held, __ATOMIC_RELAXED) &&
         !__atomic_exchange_n(&pool.held, true, __ATOMIC_ACQUIRE);
}

PF_V2_DEFINE void pf_v2_pool_release(void) { __atomic_store_n(&pool.held, false, __ATOMIC_RELEASE); }

PF_V2_DEFINE bool pf_v2_pool_acquire(void) {
  if (!try_to_hold()) return false;
  if (pool.shares || start()) return true;
  pf_v2_pool_release();
  return false;
}

/* The threads must end before dlclose unmaps their code. The pool stays held, so that a call from a later
   destructor runs serially. */
PF_V2_AT_UNLOAD(stop) {
  if (!try_to_hold() || !pool.shares) return;
  __atomic_store_n(&pool.stopping, true, __ATOMIC_RELAXED);
  for (int i = 1; i < pool.threads; ++i) pf_v2_wake(&pool.shares[i].thread);
  for (int i = 1; i < pool.threads; ++i) {
    if (!pf_v2_join_thread(&pool.shares[i].thread)) return;
  }
  pf_v2_free_aligned(pool.shares);
  pool.shares = NULL;
}

#else

PF_V2_DEFINE int pf_v2_pool_size(void) { return 1; }
PF_V2_DEFINE bool pf_v2_pool_acquire(void) { return false; }
PF_V2_DEFINE void pf_v2_pool_release(void) {}
PF_V2_DEFINE void pf_v2_pool_run(const pf_v2_loop* loop, int threads) {
  (void)threads, pf_v2_run_tasks(loop, 0, 0, loop->count);
}

#endif
