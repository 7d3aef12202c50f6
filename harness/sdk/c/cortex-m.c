/* What a driver needs to run on qemu's Cortex-M boards: mps2-an386 for an M4, and mps3-an547 for an M55.
 * Link it with --specs=rdimon.specs -Wl,--section-start=.vectors=0. Its streams are qemu's, by semihosting.
 * A real board has start-up code of its own, and needs only a dc_describe_board. */

#include "driftcheck.h"

#include <unistd.h>

/* The program is in the small RAM at address 0, which has 512 KB on the M55. The large one holds a call, then the heap, and the stack at its top. */
#if __ARM_ARCH >= 8
#define LARGE_RAM ((char *)0x60000000)
#else
#define LARGE_RAM ((char *)0x21000000)
#endif
/* Define a smaller size to see which cases your own board would decline. */
#ifndef CALL_BYTES
#define CALL_BYTES (10 << 20)
#endif
#define HEAP (LARGE_RAM + (10 << 20))
#define HEAP_END (LARGE_RAM + (15 << 20))
#define STACK_TOP (LARGE_RAM + (16 << 20))

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define FAULT_STATUS (*(volatile uint32_t *)0xE000ED28)
enum { FULL_ACCESS_TO_FPU = 0xF << 20, UNKNOWN_INSTRUCTION = 1 << 16 | 1 << 19 };
/* A shell's statuses for SIGILL and SIGSEGV, which driftcheck knows. */
enum { ILLEGAL_INSTRUCTION_STATUS = 132, BAD_ACCESS_STATUS = 139 };
/* Where the CPU pushes the faulting address, in words. */
enum { PUSHED_PC = 6 };

#ifdef __cplusplus
extern "C" {
#endif

void _start(void);

/* newlib's own heap runs off the end of the small RAM. */
void *_sbrk(ptrdiff_t bytes) {
    static char *end = HEAP;
    if (bytes > HEAP_END - end) {
        errno = ENOMEM;
        return (void *)-1;
    }
    end += bytes;
    return end - bytes;
}

static void reset(void) {
    COPROCESSOR_ACCESS = COPROCESSOR_ACCESS | FULL_ACCESS_TO_FPU;
    __asm__ volatile("dsb\n isb");
    _start();
}

__attribute__((used)) void report_fault(const uint32_t *pushed) {
    fprintf(stderr, "hard fault at %#lx, with CFSR %#lx\n", (unsigned long)pushed[PUSHED_PC], (unsigned long)FAULT_STATUS);
    _exit(FAULT_STATUS & UNKNOWN_INSTRUCTION ? ILLEGAL_INSTRUCTION_STATUS : BAD_ACCESS_STATUS);
}

__attribute__((naked)) static void fault(void) { __asm__("mov r0, sp\n b report_fault"); }

/* The other faults are switched off, and so all become hard faults. */
__attribute__((used, section(".vectors"))) static const struct {
    char *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {STACK_TOP, reset, fault, fault};

void dc_describe_board(dc_board *board) {
    /* Nothing else refers to the table, so --gc-sections would drop it. */
    __asm__("" : : "r"(&vectors));
    board->memory = LARGE_RAM;
    board->memory_bytes = CALL_BYTES;
}

#ifdef __cplusplus
}
#endif
