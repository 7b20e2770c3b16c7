/* Calls `block` at every size, in a process that any system call but exit kills, and that aborts at an
   allocation or a lock. The linker wraps those functions. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "block.h"

enum { most_rows = 70, skipped = 77 };

static float x[most_rows * 256], y[most_rows * 256];
static char workspace[block_MAX_WORKSPACE_BYTES(1)];

void forbidden(void) { __builtin_trap(); }

int main(void) {
  struct sock_filter only_exit[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  const struct sock_fprog filter = {sizeof only_exit / sizeof *only_exit, only_exit};
  for (int i = 0; i < most_rows * 256; ++i) x[i] = (float)(i % 13) / 13;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    return skipped;

  pf_options options = {.workspace = workspace, .workspace_bytes = sizeof workspace, .threads = 1};
  for (block_dims dims = {1}; dims.n <= most_rows; ++dims.n) {
    if (block_run(&dims, &(block_inputs){x}, &(block_outputs){y}, &options) != PF_OK || y[0] == 0) _exit(1);
    if (block_workspace_bytes(&dims, &(pf_options){.threads = 1}) > sizeof workspace) _exit(2);
  }
  _exit(0);
}
