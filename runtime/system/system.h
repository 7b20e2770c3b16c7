/* All that the runtime asks of a system. Each file of this folder is empty on the systems that it is not for.
 */
#ifndef PF_SYSTEM_H
#define PF_SYSTEM_H

#include "cpu.h"

typedef struct {
  char text[32];
} pf_v2_setting;

/* The start of an environment variable, which is empty if it is not set. */
PF_V2_HIDDEN pf_v2_setting pf_v2_read_setting(const char* name);

/* Nanoseconds since some fixed time. */
PF_V2_HIDDEN int64_t pf_v2_now(void);

/* NULL if there is no memory. */
PF_V2_HIDDEN void* pf_v2_allocate_aligned(size_t alignment, size_t bytes);
PF_V2_HIDDEN void pf_v2_free_aligned(void* block);

typedef struct {
  char* start; /* At a multiple of PF_V2_ALIGNMENT, or NULL for an empty file. It is only read. */
  size_t bytes;
} pf_v2_mapping;

/* Gives NULL, or why it failed. The path is in UTF-8. */
PF_V2_HIDDEN const char* pf_v2_map_file(const char* path, pf_v2_mapping* mapping);
PF_V2_HIDDEN void pf_v2_unmap_file(pf_v2_mapping mapping);

/* On AArch64. */
PF_V2_HIDDEN pf_v2_cpu_bits pf_v2_arm_bits(void);

/* How many threads keep the process's share of the machine busy. */
PF_V2_HIDDEN int pf_v2_count_processors(void);

typedef struct {
  void (*run)(void* argument);
  void* argument;
  /* For the system's own handles. */
  uint64_t handle, alarm[4];
} pf_v2_thread;

/* Call it before starting any. The child of a fork calls `forget`. False if there can be no threads. */
PF_V2_HIDDEN bool pf_v2_prepare_threads(void (*forget)(void));
PF_V2_HIDDEN bool pf_v2_start_thread(pf_v2_thread* thread);
/* Waits for its end. False if the system forbids that here, so that the thread may still run. */
PF_V2_HIDDEN bool pf_v2_join_thread(pf_v2_thread* thread);
/* A thread's alarm is a semaphore. Waking takes no lock. */
PF_V2_HIDDEN void pf_v2_sleep(pf_v2_thread* self);
PF_V2_HIDDEN void pf_v2_wake(pf_v2_thread* other);
PF_V2_HIDDEN void pf_v2_yield(void);

/* What posix.c asks of linux.c or apple.c. A new thread would inherit its place from whoever started it. */
PF_V2_HIDDEN bool pf_v2_open_alarm(pf_v2_thread* thread);
PF_V2_HIDDEN void pf_v2_close_alarm(pf_v2_thread* thread);
PF_V2_HIDDEN void pf_v2_choose_workers_place(void);
PF_V2_HIDDEN void pf_v2_move_to_workers_place(void);

/* These start the definition of a function. One runs when the program or its library is loaded, and the other
 * at its end. */
#if defined(_WIN32)
/* Microsoft's C library runs no constructor of GCC's. Both it and MinGW's run what this section lists. */
#define PF_V2_AT_LOAD(name)                                                                  \
  static void name(void);                                                                    \
  __attribute__((section(".CRT$XCU"), used)) static void (*const start_##name)(void) = name; \
  static void name(void)
#define PF_V2_AT_UNLOAD(name)                      \
  static void name(void);                          \
  PF_V2_AT_LOAD(register_##name) { atexit(name); } \
  static void name(void)
#elif defined(__wasm__)
#define PF_V2_AT_UNLOAD(name) __attribute__((unused)) static void name(void)
#else
#define PF_V2_AT_LOAD(name) __attribute__((constructor)) static void name(void)
#define PF_V2_AT_UNLOAD(name) __attribute__((destructor)) static void name(void)
#endif

#endif
