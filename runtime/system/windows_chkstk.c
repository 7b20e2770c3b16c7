/* The stack probe by Microsoft's name, which the kernels call and MinGW's libraries lack. It has an object of
   its own, so that a program that has one already leaves it out. */
#include "system.h"

#ifdef _WIN32
__asm__(".text\n.globl __chkstk\n__chkstk:\n  jmp ___chkstk_ms\n");
#endif
