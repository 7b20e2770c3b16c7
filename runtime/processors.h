/* The processors that a program may use. */
#ifndef PF_PROCESSORS_H
#define PF_PROCESSORS_H

#include "driver_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Linux refuses a mask with fewer bits than it has processors. This has four times its limit. */
typedef struct {
  uint64_t words[512];
} pf_v1_processors;

/* Finds all that the process had when this code was loaded, or that any of its threads has now. So it does
   not matter whether the caller is pinned. Returns how many threads they and the cgroup's quota keep busy. */
PF_V1_HIDDEN int pf_v1_find_processors(pf_v1_processors* found);

/* Lets the calling thread run on them. */
PF_V1_HIDDEN void pf_v1_use_processors(const pf_v1_processors* processors);

#ifdef __cplusplus
}
#endif

#endif
