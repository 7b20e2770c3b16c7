/* The functions that kernels import. */
#include "float_mode.h"
#include "kernel_abi.h"
#include "pool.h"
#include "system.h"

static void run_for_caller(void* loop, int index, int worker) {
  const pf_float_mode mode = pf_enter_ieee();
  pf_v2_run_tasks(loop, worker, index, index + 1);
  pf_leave_ieee(mode);
}

PF_V2_DEFINE int pf_v2_parallel_for(void* worker, pf_v2_task task, int first, int count, uint8_t* closure) {
  const pf_v2_worker* self = worker;
  pf_v2_call* call = self->call;
  if (count > 1 && !self->in_task && call->threads > 1) {
    pf_v2_loop loop = {task, closure, call, self->scratch_used, first, count};
    if (call->options.parallel_for) {
      call->options.parallel_for(call->options.parallel_for_context, run_for_caller, &loop, count);
      return 0;
    }
    if (!call->holds_pool && pf_v2_pool_acquire()) call->holds_pool = true;
    if (call->holds_pool) {
      pf_v2_pool_run(&loop, call->threads);
      return 0;
    }
  }
  for (int i = 0; i < count; ++i) task(worker, first + i, closure);
  return 0;
}

PF_V2_DEFINE int pf_v2_threads(void* worker) {
  const pf_v2_worker* self = worker;
  return self->in_task ? 1 : self->call->threads;
}

/* NULL if there is none, as for an index that the caller's parallel-for should not have given. */
static char* scratch_of(const pf_v2_worker* worker) {
  const pf_v2_call* call = worker->call;
  if (!call->scratch || worker->index < 0 || worker->index >= call->threads) return NULL;
  return call->scratch + (size_t)worker->index * call->scratch_bytes;
}

PF_V2_DEFINE void* pf_v2_allocate(void* worker, uint64_t bytes) {
  if (bytes == 0) return pf_v2_nothing();
  pf_v2_worker* self = worker;
  char* scratch = scratch_of(self);
  if (scratch && bytes <= self->call->scratch_bytes - self->scratch_used) {
    void* block = scratch + self->scratch_used;
    self->scratch_used += bytes + -bytes % PF_V2_ALIGNMENT;
    return block;
  }
  void* block = bytes <= PTRDIFF_MAX ? pf_v2_allocate_aligned(PF_V2_ALIGNMENT, bytes) : NULL;
  if (!block) __atomic_store_n(&self->call->out_of_memory, true, __ATOMIC_RELAXED);
  return block;
}

PF_V2_DEFINE int pf_v2_release(void* worker, void* block) {
  pf_v2_worker* self = worker;
  const char* scratch = scratch_of(self);
  const uintptr_t offset = (uintptr_t)block - (uintptr_t)scratch;
  if (scratch && offset < self->call->scratch_bytes) {
    self->scratch_used = offset;
  } else if (block != pf_v2_nothing()) {
    pf_v2_free_aligned(block);
  }
  return 0;
}
