/* macOS and iOS. */
#include "system.h"

#ifdef __APPLE__

#include <dispatch/dispatch.h>
#include <pthread/qos.h>
#include <sys/sysctl.h>

/* 0 if this version of the system does not know the name. */
static int system_number(const char* name) {
  int value = 0;
  size_t bytes = sizeof value;
  return sysctlbyname(name, &value, &bytes, NULL, 0) == 0 ? value : 0;
}

/* Only the fast cores, since a loop waits for its slowest chunk. */
PF_V2_DEFINE int pf_v2_count_processors(void) {
  int count = system_number("hw.perflevel0.logicalcpu");
  if (count < 1) count = system_number("hw.logicalcpu");
  return count < 1 ? 1 : count;
}

/* A thread has no affinity here. Its class decides which kind of core it gets. */
PF_V2_DEFINE void pf_v2_choose_workers_place(void) {}
PF_V2_DEFINE void pf_v2_move_to_workers_place(void) {
  pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0);
}

/* As the bits of Linux. */
PF_V2_DEFINE pf_v2_cpu_bits pf_v2_arm_bits(void) {
  const uint32_t halves = system_number("hw.optional.arm.FEAT_FP16") ? 1U << 9U | 1U << 10U : 0;
  const uint32_t dots = system_number("hw.optional.arm.FEAT_DotProd") ? 1U << 20U : 0;
  return (pf_v2_cpu_bits){{[PF_V2_HWCAP] = halves | dots}};
}

/* sem_init always fails here. */
static dispatch_semaphore_t alarm_of(const pf_v2_thread* thread) {
  return (dispatch_semaphore_t)thread->alarm[0];
}

PF_V2_DEFINE bool pf_v2_open_alarm(pf_v2_thread* thread) {
  thread->alarm[0] = (uintptr_t)dispatch_semaphore_create(0);
  return thread->alarm[0] != 0;
}

PF_V2_DEFINE void pf_v2_close_alarm(pf_v2_thread* thread) { dispatch_release(alarm_of(thread)); }
PF_V2_DEFINE void pf_v2_sleep(pf_v2_thread* self) {
  dispatch_semaphore_wait(alarm_of(self), DISPATCH_TIME_FOREVER);
}
PF_V2_DEFINE void pf_v2_wake(pf_v2_thread* other) { dispatch_semaphore_signal(alarm_of(other)); }

#endif
