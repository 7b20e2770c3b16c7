/* The start and end of a call: its options, its workspace and its errors. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "driver_abi.h"
#include "pool.h"
#include "system.h"

/* The room that is left in a message, less its terminator. */
typedef struct {
  char *next, *end;
} message_room;

static void append_text(message_room* room, const char* text) {
  while (*text && room->next < room->end) *room->next++ = *text++;
}

static void append_number(message_room* room, uint64_t bits, bool is_signed) {
  const bool is_negative = is_signed && bits > INT64_MAX;
  char digits[24] = "", *first = &digits[sizeof digits - 1];
  uint64_t rest = is_negative ? -bits : bits;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (is_negative) *--first = '-';
  append_text(room, first);
}

/* Windows' C libraries share no vsnprintf, and it would be a third of a small WebAssembly module. */
PF_V2_DEFINE pf_status pf_v2_fail(const pf_v2_call* call, pf_status status, const char* format, ...) {
  char* message = call->options.error_message;
  if (!message || call->options.error_message_bytes == 0) return status;
  message_room room = {message, message + call->options.error_message_bytes - 1};
  va_list arguments;
  va_start(arguments, format);
  for (; *format && room.next < room.end; ++format) {
    if (*format != '%') {
      *room.next++ = *format;
    } else if (*++format == 's') {
      append_text(&room, va_arg(arguments, const char*));
    } else if (*format == 'd') {
      append_number(&room, (uint64_t)va_arg(arguments, int), true);
    } else if (*format == 'z') {
      append_number(&room, va_arg(arguments, size_t), false);
      ++format;
    } else {
      format += 2;
      append_number(&room, va_arg(arguments, unsigned long long), *format == 'd');
    }
  }
  va_end(arguments);
  *room.next = '\0';
  return status;
}

static pf_status read_options(pf_v2_call* call, const pf_options* options) {
  /* A model's header refuses an older pf_runtime.h, so the caller has at least these fields. */
  const size_t given = options->struct_size ? options->struct_size : sizeof *options;
  if (given % sizeof(int) != 0) return PF_ERROR_OPTIONS;
  memcpy(&call->options, options, given < sizeof *options ? given : sizeof *options);

  for (size_t i = sizeof *options; i < given; ++i) {
    if (((const char*)options)[i] != 0) {
      return pf_v2_fail(call, PF_ERROR_OPTIONS, "the options set a field that is newer than this library");
    }
  }
  if (call->options.threads < 0) {
    return pf_v2_fail(call, PF_ERROR_OPTIONS, "threads must be 0 or more, but is %d", call->options.threads);
  }
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_open(pf_v2_call* call, const pf_options* options) {
  *call = (pf_v2_call){.nothing = pf_v2_nothing()};
  if (options) PF_V2_TRY(read_options(call, options));

  const int asked = call->options.threads;
  if (asked == 1 || (asked > 1 && call->options.parallel_for)) {
    call->threads = asked;
  } else {
    const int pool = pf_v2_pool_size();
    call->threads = asked > 0 && asked < pool ? asked : pool;
  }
  return PF_OK;
}

/* A workspace from the heap. Its bytes follow. */
typedef struct {
  size_t bytes;
} heap_block;

/* The last call's block. Its pages are mapped and may be in cache, where a large malloc's are neither. */
static heap_block* spare_block;

static heap_block* swap_spare(heap_block* block) {
  return __atomic_exchange_n(&spare_block, block, __ATOMIC_ACQ_REL);
}

PF_V2_AT_UNLOAD(free_spare) { free(swap_spare(NULL)); }

static heap_block* take_block(size_t bytes) {
  heap_block* block = swap_spare(NULL);
  if (block && block->bytes >= bytes) return block;
  free(block);
  block = malloc(sizeof *block + bytes);
  if (block) block->bytes = bytes;
  return block;
}

PF_V2_DEFINE size_t pf_v2_workspace_bytes(const pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes) {
  if (slot_bytes == 0 && scratch_bytes == 0) return 0;
  int64_t total = 0;
  const bool overflows = slot_bytes < 0 || scratch_bytes < 0 ||
                         __builtin_mul_overflow(scratch_bytes, call->threads, &total) ||
                         __builtin_add_overflow(total, slot_bytes, &total);
  return overflows || !pf_fits_memory(total) ? SIZE_MAX : (size_t)total + PF_V2_ALIGNMENT - 1;
}

PF_V2_DEFINE pf_status pf_v2_reserve(pf_v2_call* call, int64_t slot_bytes, int64_t scratch_bytes) {
  const size_t bytes = pf_v2_workspace_bytes(call, slot_bytes, scratch_bytes);
  if (bytes == 0) return PF_OK;
  if (bytes == SIZE_MAX) return pf_v2_fail(call, PF_ERROR_TOO_LARGE, "the workspace's size overflows");

  char* start = call->options.workspace;
  if (!start) {
    heap_block* block = take_block(bytes);
    if (!block) return pf_v2_fail(call, PF_ERROR_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
    call->heap_block = block;
    start = (char*)(block + 1);
  } else if (call->options.workspace_bytes < bytes) {
    return pf_v2_fail(call, PF_ERROR_WORKSPACE, "the workspace needs %zu bytes, but has %zu", bytes,
                      call->options.workspace_bytes);
  }
  call->slots = start + (-(uintptr_t)start % PF_V2_ALIGNMENT);
  call->scratch = call->slots + slot_bytes;
  call->scratch_bytes = (size_t)scratch_bytes;
  return PF_OK;
}

PF_V2_DEFINE pf_status pf_v2_close(pf_v2_call* call, pf_status status) {
  if (call->holds_pool) pf_v2_pool_release();
  if (call->heap_block) free(swap_spare(call->heap_block));
  if (!call->out_of_memory) return status;
  return pf_v2_fail(call, PF_ERROR_OUT_OF_MEMORY, "a kernel cannot allocate its scratch memory");
}

PF_V2_DEFINE void* pf_v2_nothing(void) {
  static char nothing[PF_V2_ALIGNMENT] __attribute__((aligned(PF_V2_ALIGNMENT)));
  return nothing;
}
