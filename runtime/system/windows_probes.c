/* A stack grows only a page at a time here, so a large frame first touches each of its pages. MinGW's code
   calls this for that, which Microsoft's libraries lack. */
#include "system.h"

#ifdef _WIN32

/* rax has the frame's size. Every register keeps its value. */
__asm__(
    ".text\n"
    ".globl ___chkstk_ms\n"
    "___chkstk_ms:\n"
    "  push %rax\n"
    "  push %rcx\n"
    "  lea 24(%rsp), %rcx\n"
    "1:\n"
    "  cmp $4096, %rax\n"
    "  jb 2f\n"
    "  sub $4096, %rcx\n"
    "  test %rax, (%rcx)\n"
    "  sub $4096, %rax\n"
    "  jmp 1b\n"
    "2:\n"
    "  sub %rax, %rcx\n"
    "  test %rax, (%rcx)\n"
    "  pop %rcx\n"
    "  pop %rax\n"
    "  ret\n");

#endif
