/* WebAssembly, on the caller's thread. A module imports nothing, unless it reads a weights file or the clock.
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include "system.h"

#ifdef __wasm__

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

PF_V2_DEFINE pf_v2_setting pf_v2_read_setting(const char* name) { return (void)name, (pf_v2_setting){""}; }

PF_V2_DEFINE int64_t pf_v2_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

PF_V2_DEFINE void* pf_v2_allocate_aligned(size_t alignment, size_t bytes) {
  void* block = NULL;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

PF_V2_DEFINE void pf_v2_free_aligned(void* block) { free(block); }

static const char* read_open_file(FILE* file, pf_v2_mapping* mapping) {
  const long bytes = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  if (bytes < 0 || fseek(file, 0, SEEK_SET) != 0) return strerror(errno);
  *mapping = (pf_v2_mapping){NULL, (size_t)bytes};
  if (bytes == 0) return NULL;
  mapping->start = pf_v2_allocate_aligned(PF_V2_ALIGNMENT, mapping->bytes);
  if (!mapping->start) return "out of memory";
  if (fread(mapping->start, mapping->bytes, 1, file) == 1) return NULL;
  free(mapping->start);
  return "it cannot be read";
}

/* Nothing can be mapped here, so it is read. */
PF_V2_DEFINE const char* pf_v2_map_file(const char* path, pf_v2_mapping* mapping) {
  FILE* file = fopen(path, "rb");
  if (!file) return strerror(errno);
  const char* fault = read_open_file(file, mapping);
  fclose(file);
  return fault;
}

PF_V2_DEFINE void pf_v2_unmap_file(pf_v2_mapping mapping) { free(mapping.start); }

#endif
