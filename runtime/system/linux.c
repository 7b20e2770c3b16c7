/* Linux and Android. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */

#include "system.h"

#ifdef __linux__

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void add_those_of(pid_t thread, pf_v2_processors* all) {
  pf_v2_processors own;
  if (sched_getaffinity(thread, sizeof own, (cpu_set_t*)&own) != 0) return;
  for (size_t i = 0; i < sizeof own / sizeof *own.words; ++i) all->words[i] |= own.words[i];
}

static pf_v2_processors at_load;

/* By the first call, the program may have pinned the only thread that it has. */
__attribute__((constructor)) static void remember_processors(void) {
  add_those_of(0, &at_load);
  add_those_of(getpid(), &at_load);
}

/* A file that cannot be read is empty. */
static void read_text(const char* path, char* text, size_t capacity) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const ssize_t count = file < 0 ? 0 : read(file, text, capacity - 1);
  text[count > 0 ? count : 0] = '\0';
  if (file >= 0) close(file);
}

/* The first or second number in a file of a cgroup, or 0. */
static long long setting(const char* mount, const char* group, const char* name, bool second) {
  char path[PATH_MAX], text[64] = "", *rest = NULL;
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) < PATH_MAX)
    read_text(path, text, sizeof text);
  const long long first = strtoll(text, &rest, 10);
  return second ? strtoll(rest, NULL, 10) : first;
}

/* A quota binds all the groups below it. A container may see its own group at the mount's root. */
static int within_quotas(int count, char* group, bool unified) {
  const char* mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  while (true) {
    const long long quota = setting(mount, group, unified ? "cpu.max" : "cpu.cfs_quota_us", false);
    const long long period = setting(mount, group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    if (quota > 0 && period > 0 && (quota - 1) / period < count) count = (int)((quota - 1) / period) + 1;
    char* last = strrchr(group, '/');
    if (!last) return count;
    *last = '\0';
  }
}

/* Each line is `number:controller,controller:group`. That of version 2 names no controller. */
static int within_cgroups(int count) {
  char text[2 * PATH_MAX];
  read_text("/proc/self/cgroup", text, sizeof text);
  for (char *rest = text, *group; (group = strsep(&rest, "\n"));) {
    strsep(&group, ":");
    char* controllers = strsep(&group, ":");
    if (!group) continue;
    for (const char* name; (name = strsep(&controllers, ","));) {
      if (!*name || strcmp(name, "cpu") == 0) count = within_quotas(count, group, !*name);
    }
  }
  return count;
}

PF_V2_DEFINE int pf_v2_find_processors(pf_v2_processors* found) {
  *found = at_load;
  add_those_of(0, found);
  DIR* threads = opendir("/proc/self/task");
  if (threads) {
    for (const struct dirent* entry; (entry = readdir(threads));)
      add_those_of((pid_t)strtol(entry->d_name, NULL, 10), found);
    closedir(threads);
  }
  long count = CPU_COUNT_S(sizeof *found, (cpu_set_t*)found);
  if (count == 0) count = sysconf(_SC_NPROCESSORS_ONLN);
  return count > 1 ? within_cgroups((int)count) : 1;
}

PF_V2_DEFINE void pf_v2_use_processors(const pf_v2_processors* processors) {
  sched_setaffinity(0, sizeof *processors, (const cpu_set_t*)processors);
}

PF_V2_DEFINE int pf_v2_count_processors(void) {
  pf_v2_processors processors;
  return pf_v2_find_processors(&processors);
}

static pf_v2_processors workers_processors;

PF_V2_DEFINE void pf_v2_choose_workers_place(void) { pf_v2_find_processors(&workers_processors); }
PF_V2_DEFINE void pf_v2_move_to_workers_place(void) { pf_v2_use_processors(&workers_processors); }

PF_V2_DEFINE pf_v2_cpu_bits pf_v2_arm_bits(void) {
  return (pf_v2_cpu_bits){
      {[PF_V2_HWCAP] = (uint32_t)getauxval(AT_HWCAP), [PF_V2_HWCAP2] = (uint32_t)getauxval(AT_HWCAP2)}};
}

typedef char alarm_has_room[sizeof(sem_t) <= sizeof((pf_v2_thread*)NULL)->alarm ? 1 : -1];

PF_V2_DEFINE bool pf_v2_open_alarm(pf_v2_thread* thread) {
  return sem_init((sem_t*)thread->alarm, 0, 0) == 0;
}
PF_V2_DEFINE void pf_v2_close_alarm(pf_v2_thread* thread) { sem_destroy((sem_t*)thread->alarm); }
PF_V2_DEFINE void pf_v2_sleep(pf_v2_thread* self) { sem_wait((sem_t*)self->alarm); }
PF_V2_DEFINE void pf_v2_wake(pf_v2_thread* other) { sem_post((sem_t*)other->alarm); }

#endif
