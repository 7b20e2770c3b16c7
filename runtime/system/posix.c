/* What Linux, Android and Apple's systems share. */
#ifndef __APPLE__
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#endif

#include "system.h"

#if defined(__linux__) || defined(__APPLE__)

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

PF_V2_DEFINE pf_v2_setting pf_v2_read_setting(const char* name) {
  pf_v2_setting setting = {""};
  const char* text = getenv(name);
  if (text) strncpy(setting.text, text, sizeof setting.text - 1);
  return setting;
}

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

static const char* map_open_file(int file, pf_v2_mapping* mapping) {
  struct stat status;
  if (fstat(file, &status) != 0) return strerror(errno);
  if (S_ISDIR(status.st_mode)) return strerror(EISDIR);
  const size_t bytes = (size_t)status.st_size;
  *mapping = (pf_v2_mapping){bytes > 0 ? mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0) : NULL, bytes};
  return mapping->start == MAP_FAILED ? strerror(errno) : NULL;
}

PF_V2_DEFINE const char* pf_v2_map_file(const char* path, pf_v2_mapping* mapping) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return strerror(errno);
  const char* fault = map_open_file(file, mapping);
  close(file);
  return fault;
}

PF_V2_DEFINE void pf_v2_unmap_file(pf_v2_mapping mapping) {
  if (mapping.start) munmap(mapping.start, mapping.bytes);
}

PF_V2_DEFINE bool pf_v2_prepare_threads(void (*forget)(void)) {
  static bool watches_forks;
  watches_forks = watches_forks || pthread_atfork(NULL, NULL, forget) == 0;
  pf_v2_choose_workers_place();
  return watches_forks;
}

static void* thread_main(void* argument) {
  const pf_v2_thread* self = argument;
  pf_v2_move_to_workers_place();
  self->run(self->argument);
  return NULL;
}

PF_V2_DEFINE bool pf_v2_start_thread(pf_v2_thread* thread) {
  if (!pf_v2_open_alarm(thread)) return false;
  /* The application's signals are for its own threads. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t handle;
  const bool has_started = pthread_create(&handle, NULL, thread_main, thread) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (has_started) {
    thread->handle = (uintptr_t)handle;
  } else {
    pf_v2_close_alarm(thread);
  }
  return has_started;
}

PF_V2_DEFINE bool pf_v2_join_thread(pf_v2_thread* thread) {
  pthread_join((pthread_t)thread->handle, NULL);
  pf_v2_close_alarm(thread);
  return true;
}

PF_V2_DEFINE void pf_v2_yield(void) { sched_yield(); }

#endif
