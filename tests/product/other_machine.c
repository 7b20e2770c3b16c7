/* Prints the size of the pool on a made-up machine. It has 2,048 CPUs, of which the program may use the last
   1,500, and its files lie in the working folder. The linker wraps the two functions. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "block.h"

enum { cpus = 2048, allowed = 1500 };

int affinity_there(int thread, size_t bytes, unsigned char* mask) {
  (void)thread;
  if (bytes < cpus / 8) return errno = EINVAL, -1;
  memset(mask, 0, bytes);
  for (unsigned cpu = cpus - allowed; cpu < cpus; ++cpu) mask[cpu / 8] |= 1U << cpu % 8;
  return 0;
}

int open_there(const char* path, int flags) { return openat(AT_FDCWD, path + 1, flags); }

int main(void) {
  const block_dims dims = {70};
  const size_t in_all = block_workspace_bytes(&dims, NULL);
  pf_options options = {.threads = 1};
  while (block_workspace_bytes(&dims, &options) < in_all) ++options.threads;
  printf("%d", options.threads);
  return 0;
}
