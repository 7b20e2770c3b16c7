/* Memory whose size is found during a call. */
#include <stdlib.h>
#include <string.h>

#include "driver_abi.h"
#include "system.h"

/* What lies just before the data of a block on the host's heap. */
typedef struct {
  void* start;
  size_t capacity;
} block_header;

/* The last call's blocks, whose pages are mapped already. */
enum { spare_count = 32 };
static block_header* spares[spare_count];

static block_header* swap_spare_block(int block, block_header* header) {
  return __atomic_exchange_n(&spares[block % spare_count], header, __ATOMIC_ACQ_REL);
}

static void free_block(block_header* header) {
  if (header) free(header->start);
}

PF_V2_AT_UNLOAD(free_spare_blocks) {
  for (int block = 0; block < spare_count; ++block) free_block(swap_spare_block(block, NULL));
}

static void* allocate_on_host(pf_v2_call* call, size_t bytes, int block) {
  (void)call;
  if (block < 0) return malloc(bytes);
  block_header* header = swap_spare_block(block, NULL);
  if (header && header->capacity >= bytes) return header + 1;
  free_block(header);
  char* start = malloc(sizeof *header + PF_V2_ALIGNMENT + bytes);
  if (!start) return NULL;
  header = (block_header*)(start + -((uintptr_t)start + sizeof *header) % PF_V2_ALIGNMENT);
  *header = (block_header){start, bytes};
  return header + 1;
}

static void release_on_host(pf_v2_call* call, void* data, int block) {
  if (block < 0) {
    free(data);
    return;
  }
  block_header* header = (block_header*)data - 1;
  free_block(swap_spare_block(block, call->has_failed ? NULL : header));
  if (call->has_failed) free_block(header);
}

static void copy_on_host(pf_v2_call* call, void* to, const void* from, int64_t bytes) {
  (void)call;
  memcpy(to, from, (size_t)bytes);
}

PF_V2_DEFINE const pf_v2_heap pf_v2_host_heap = {allocate_on_host, release_on_host, copy_on_host};

PF_V2_DEFINE void pf_v2_open_blocks(pf_v2_call* call, const int64_t* slot, int slots) {
  pf_v2_block* block = call->blocks;
  *block++ = (pf_v2_block){.data = call->scratch, .capacity = call->scratch_bytes * (size_t)call->threads};
  for (int i = 0; i < slots; ++i)
    *block++ = (pf_v2_block){.data = call->slots + slot[i], .capacity = (size_t)(slot[i + 1] - slot[i])};
  for (; block < call->blocks + call->block_count; ++block) {
    /* A kernel may load element 0 of an empty tensor. `bytes` is that of one element so far. */
    const bool has_room = block->result && block->result->data && block->result->capacity >= block->bytes;
    block->data = has_room ? block->result->data : call->nothing;
    block->capacity = has_room ? block->result->capacity : 0;
  }
}

static pf_status out_of_memory(const pf_v2_call* call, unsigned long long bytes) {
  return pf_v2_fail(call, PF_ERROR_OUT_OF_MEMORY, "cannot allocate %llu bytes", bytes);
}

PF_V2_DEFINE pf_status pf_v2_grow(pf_v2_call* call, int block, int64_t bytes, int64_t kept) {
  pf_v2_block* self = &call->blocks[block];
  if (bytes <= 0 || (uint64_t)bytes <= self->capacity) return PF_OK;
  if (!pf_fits_memory(bytes)) return out_of_memory(call, (uint64_t)bytes);
  const pf_v2_block* slot = self->result ? &call->blocks[1 + self->slot] : NULL;
  const bool fits_slot = slot && !self->is_on_heap && (size_t)bytes <= slot->capacity;
  /* What has moved once may grow in each iteration of a loop. */
  const size_t margin = kept > 0 ? (size_t)kept : self->is_on_heap ? self->capacity / 4 : 0;
  const size_t capacity = fits_slot ? slot->capacity : (size_t)bytes + margin;
  if (kept == 0 && self->is_on_heap) {
    call->heap->release(call, self->data, block);
    self->is_on_heap = false;
  }
  char* data = fits_slot ? slot->data : call->heap->allocate(call, capacity, block);
  if (!data) return out_of_memory(call, capacity);
  if (kept > 0) call->heap->copy(call, data, self->data, kept);
  if (self->is_on_heap) call->heap->release(call, self->data, block);
  self->data = data;
  self->capacity = capacity;
  self->is_on_heap = !fits_slot;
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_grow_scratch(pf_v2_call* call, int64_t bytes) {
  if (bytes <= 0 || (uint64_t)bytes <= call->scratch_bytes) return PF_OK;
  if (bytes > INT64_MAX / 2 / call->threads) return out_of_memory(call, (uint64_t)bytes);
  const int64_t aligned = bytes + -(uint64_t)bytes % PF_V2_ALIGNMENT;
  PF_V2_TRY(pf_v2_grow(call, 0, aligned * call->threads, 0));
  call->scratch = call->blocks[0].data;
  call->scratch_bytes = (size_t)aligned;
  return PF_OK;
}

static pf_status check_capacities(const pf_v2_call* call) {
  for (const pf_v2_block* block = call->blocks; block < call->blocks + call->block_count; ++block) {
    if (!block->result || !block->result->data || block->bytes <= block->result->capacity) continue;
    return pf_v2_fail(call, PF_ERROR_CAPACITY, "%s needs %zu bytes, but has a capacity of %zu", block->name,
                      block->bytes, block->result->capacity);
  }
  return PF_OK;
}

/* For the results from this block on. If one fails, none keeps what was allocated for it. */
static pf_status deliver(pf_v2_call* call, int first) {
  while (first < call->block_count && !call->blocks[first].result) ++first;
  if (first == call->block_count) return PF_OK;
  const pf_v2_block* block = &call->blocks[first];
  pf_result* result = block->result;
  void* data =
      result->data ? result->data : call->heap->allocate(call, block->bytes + (block->bytes == 0), -1);
  if (!data) return out_of_memory(call, block->bytes);
  if (data != block->data) call->heap->copy(call, data, block->data, (int64_t)block->bytes);
  const pf_status status = deliver(call, first + 1);
  if (result->data) return status;
  if (status != PF_OK) {
    call->heap->release(call, data, -1);
    return status;
  }
  result->data = data;
  result->capacity = block->bytes;
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_close_blocks(pf_v2_call* call, pf_status status) {
  if (status == PF_OK && !call->out_of_memory && call->gpu_status == PF_OK) {
    status = check_capacities(call);
    if (status == PF_OK) status = deliver(call, 0);
  }
  call->has_failed = status != PF_OK;
  for (int block = 0; block < call->block_count; ++block) {
    if (call->blocks[block].is_on_heap) call->heap->release(call, call->blocks[block].data, block);
  }
  return status;
}
