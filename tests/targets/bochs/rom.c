/* A ROM for Bochs that runs one static Linux program, with one thread and no files. run.py is the other end.
   They talk through the disk: sector 0 holds a reply, sector 1 a request, and the rest the data of either.
   Each address is its own physical one. */

// NOLINTBEGIN(performance-no-int-to-ptr, bugprone-signed-bitwise, bugprone-infinite-loop)
#include <asm/errno.h>
#include <asm/unistd.h>
#include <linux/mman.h>
#include <stdint.h>

__asm__(
    ".section .reset,\"ax\"\n.code16\n ljmp $0xf000,$0\n.balign 16\n"
    /* Into protected mode. */
    ".section .boot,\"ax\"\n"
    "boot: cli\n lgdtl %cs:gdtr-boot\n mov $0x33,%eax\n mov %eax,%cr0\n ljmpl $8,$1f\n"
    ".code32\n1: mov $16,%ax\n mov %ax,%ds\n mov %ax,%es\n mov %ax,%ss\n"
    /* Into long mode, with the first 4 MiB mapped, and with XSAVE and SYSCALL on. */
    " xor %eax,%eax\n mov $0x1000,%edi\n mov $0x8000,%ecx\n rep stosl\n"
    " movl $0x2003,0x1000\n movl $0x3003,0x2000\n movl $0x83,0x3000\n movl $0x200083,0x3008\n"
    " mov $0x1000,%eax\n mov %eax,%cr3\n mov $0x40620,%eax\n mov %eax,%cr4\n"
    " mov $0xc0000080,%ecx\n mov $0x101,%eax\n xor %edx,%edx\n wrmsr\n"
    " mov $0x80010033,%eax\n mov %eax,%cr0\n ljmp $24,$1f\n"
    ".code64\n1: mov $0x90000,%esp\n call start\n"
    /* The saved registers are also the call's arguments. */
    "on_syscall: mov %rsp,0x90000\n mov $0x90000,%esp\n"
    " push %rcx\n push %r11\n push %r9\n push %r8\n push %r10\n push %rdx\n push %rsi\n push %rdi\n"
    " mov %rax,%rdi\n mov %rsp,%rsi\n call system_call\n"
    " pop %rdi\n pop %rsi\n pop %rdx\n pop %r10\n pop %r8\n pop %r9\n mov (%rsp),%r11\n popf\n pop %rcx\n"
    " mov 0x90000,%rsp\n jmp *%rcx\n"
    /* 16 bytes for each exception. */
    ".balign 16\non_fault:\n.set n,0\n"
    ".rept 32\n mov $n,%edi\n mov %rsp,%rsi\n jmp fault\n.balign 16\n.set n,n+1\n.endr\n"
    "gdt: .quad 0,0xcf9b000000ffff,0xcf93000000ffff,0xaf9b000000ffff,0xcf93000000ffff\n"
    "gdtr: .word 39\n.long gdt\n.text");
extern char on_syscall[], on_fault[];

enum { sector = 512, chunk = 255 * sector, page = 4096 };
enum { low = 0x400000, heap = 0x10000000, top = 0x40000000, stack_bytes = 0x800000 };
enum { present = 1, writable = 2, taken = 512 }; /* The bits of a page. */
enum { load = 1000, crash };                     /* Requests that are no system calls. */

static uint64_t* const pages = (uint64_t*)0x100000;
static struct {
  int64_t serial, number, arguments[3], bytes, unused[58];
} request;
static volatile struct {
  int64_t serial, result, bytes, address, size, unused[59];
} reply;
static char data[chunk];
static uint64_t gates[64];

static void put(uint16_t port, uint8_t byte) {
  __asm__ volatile("out %0,%1" ::"a"(byte), "d"(port) : "memory");
}

static void set_msr(uint32_t msr, uint64_t value) {
  __asm__ volatile("wrmsr" ::"c"(msr), "a"(value), "d"(value >> 32));
}

static void copy(void* to, const void* from, uint64_t bytes) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes)::"memory");
}

static void clear(uint64_t at, uint64_t words) {
  __asm__ volatile("rep stosq" : "+D"(at), "+c"(words) : "a"(0UL) : "memory");
}

static void await_disk(uint8_t mask, uint8_t wanted) {
  uint8_t status = 0;
  do __asm__ volatile("in %%dx,%0" : "=a"(status) : "d"(0x1f7));
  while ((status & mask) != wanted);
}

/* By ATA's ports. */
static void transfer(int writes, int first, volatile void* memory, uint64_t bytes) {
  const int count = (bytes + sector - 1) / sector;
  if (count == 0) return;
  const uint8_t command[] = {count, first, 0, 0, 0xe0, writes ? 0x30 : 0x20};
  for (int i = 0; i < 6; ++i) put(0x1f2 + i, command[i]);
  for (int i = 0; i < count; ++i) {
    await_disk(0x88, 0x08);
    uint64_t left = sector / 2;
    if (writes) __asm__ volatile("rep outsw" : "+S"(memory), "+c"(left) : "d"(0x1f0) : "memory");
    if (!writes) __asm__ volatile("rep insw" : "+D"(memory), "+c"(left) : "d"(0x1f0) : "memory");
  }
  await_disk(0x80, 0);
}

/* Sends so many bytes of `memory`, and puts the reply's data there. */
static int64_t ask(int64_t number, const int64_t arguments[3], void* memory, uint64_t bytes) {
  ++request.serial;
  request.number = number;
  request.bytes = bytes;
  copy(request.arguments, arguments, sizeof request.arguments);
  copy(data, memory, bytes);
  transfer(1, 2, data, bytes);
  transfer(1, 1, &request, sector);
  put(0xe9, 0xff); /* Bochs prints this. */
  do transfer(0, 0, &reply, sector);
  while (reply.serial != request.serial);
  transfer(0, 2, data, reply.bytes);
  copy(memory, data, reply.bytes);
  return reply.result;
}

static int64_t protect(uint64_t at, uint64_t bytes, int bits) {
  if (at < low || at + bytes > top) return -EINVAL;
  for (uint64_t i = at / page; i * page < at + bytes; ++i) pages[i] = i * page | bits;
  __asm__ volatile("mov %0,%%cr3" ::"r"(0x1000UL) : "memory");
  return 0;
}

static int bits_for(int64_t access) {
  return taken | (access ? present : 0) | (access & PROT_WRITE ? writable : 0);
}

static int64_t map(uint64_t at, uint64_t bytes, int64_t access, int64_t flags) {
  const uint64_t count = (bytes + page - 1) / page;
  if (!(flags & MAP_FIXED)) {
    uint64_t run = 0, end = heap / page;
    for (; run < count && end < top / page; ++end) run = pages[end] & taken ? 0 : run + 1;
    at = run < count ? 0 : (end - count) * page;
  }
  if (protect(at, bytes, bits_for(PROT_WRITE)) != 0) return -ENOMEM;
  clear(at, count * page / 8);
  protect(at, bytes, bits_for(access));
  return at;
}

int64_t system_call(int64_t number, int64_t* a) {
  const int64_t bytes = (uint64_t)a[2] < chunk ? a[2] : chunk;
  switch (number) {
    case __NR_read: return ask(number, (int64_t[3]){a[0], bytes}, (void*)a[1], 0);
    case __NR_write: return ask(number, a, (void*)a[1], bytes);
    case __NR_exit_group: return ask(number, a, 0, 0);
    case __NR_mmap: return a[3] & MAP_ANONYMOUS ? map(a[0], a[1], a[2], a[3]) : -ENODEV;
    case __NR_mprotect: return protect(a[0], a[1], bits_for(a[2]));
    case __NR_munmap: return protect(a[0], a[1], 0);
    case __NR_brk: return 0; /* The C library then maps its heap. */
    case __NR_arch_prctl:
      if (a[0] != 0x1002) return -EINVAL;
      set_msr(0xc0000100, a[1]); /* The thread pointer. */
      return 0;
    case __NR_sched_getaffinity: *(uint64_t*)a[2] = 1; return 8;
    case __NR_getpid:
    case __NR_set_tid_address: return 1;
    case __NR_futex: return 0;
    default: return -ENOSYS;
  }
}

void fault(int vector, const int64_t* frame) {
  const int has_error_code = 0x27d00 >> vector & 1;
  int64_t address = 0;
  __asm__("mov %%cr2,%0" : "=r"(address));
  ask(crash, (int64_t[3]){vector, frame[has_error_code], address}, 0, 0);
}

/* Pages of 4 KiB for the program. The first is missing, so that a null pointer faults. */
static void set_up_pages(void) {
  uint64_t *directory = (uint64_t*)0x3000, *lowest = (uint64_t*)0x4000;
  clear((uint64_t)pages, top / page);
  for (uint64_t i = 2; i < 512; ++i) directory[i] = (uint64_t)(pages + i * 512) | present | writable;
  for (uint64_t i = 1; i < 512; ++i) lowest[i] = i * page | present | writable;
  directory[0] = (uint64_t)lowest | present | writable;
  protect(top - stack_bytes, stack_bytes, bits_for(PROT_WRITE));
}

static void set_up_entries(void) {
  for (uint64_t i = 0; i < 32; ++i) {
    const uint64_t at = (uint64_t)on_fault + 16 * i;
    gates[2 * i] = (at & 0xffff) | 24 << 16 | 0x8eUL << 40 | at >> 16 << 48;
  }
  const struct __attribute__((packed)) {
    uint16_t limit;
    void* base;
  } table = {sizeof gates - 1, gates};
  __asm__ volatile("lidt %0" ::"m"(table));
  /* SYSCALL's segments, its entry, and the flags that it clears. */
  set_msr(0xc0000081, 24UL << 32);
  set_msr(0xc0000082, (uint64_t)on_syscall);
  set_msr(0xc0000084, 0x400);
}

void start(void) {
  set_up_pages();
  set_up_entries();
  /* Turns on all the vector registers that the CPU has. */
  uint32_t state = 13, subleaf = 0;
  __asm__("cpuid" : "+a"(state), "+c"(subleaf)::"ebx", "edx");
  __asm__ volatile("xsetbv\n fninit" ::"c"(0), "a"(state & 0xe7), "d"(0));
  /* A reply has the address for the next one's data, and a size to map there. The last has the entry and the
     stack pointer in their place. */
  for (uint64_t at = 0; ask(load, (int64_t[3]){0}, (void*)at, 0);) {
    at = reply.address;
    if (reply.size) map(at, reply.size, PROT_WRITE, MAP_FIXED);
  }
  __asm__ volatile("mov %1,%%rsp\n xor %%edx,%%edx\n jmp *%0" ::"a"(reply.address), "c"(reply.size));
}
// NOLINTEND(performance-no-int-to-ptr, bugprone-signed-bitwise, bugprone-infinite-loop)
