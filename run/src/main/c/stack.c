// Java runs on a stack of its own. The program's may be too small, or a coroutine's, and the JVM would put guard
// pages into it.
#include "library.h"

// swapcontext would take two system calls. The frame pointer lets a debugger find the way back.
#if defined(__x86_64__)
#define SWITCH_AND_CALL                                                                                                \
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"                                                       \
    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"                                                                     \
    "mov %rdx, %rsp; call *%rsi\n"                                                                                     \
    "leave; .cfi_def_cfa %rsp, 8; ret\n"
#elif defined(__aarch64__)
#define SWITCH_AND_CALL                                                                                                \
    "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"                    \
    "mov x29, sp; .cfi_def_cfa_register x29\n"                                                                         \
    "mov sp, x2; blr x1\n"                                                                                             \
    "mov sp, x29; ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; ret\n"
#else
#error "Verbena's libibverbs runs on x86-64 and AArch64"
#endif

__asm__(".pushsection .text; .p2align 4; .globl call_on_stack; .hidden call_on_stack; .type call_on_stack, %function\n"
        "call_on_stack: .cfi_startproc\n" SWITCH_AND_CALL
        ".cfi_endproc; .size call_on_stack, . - call_on_stack; .popsection\n");

// This is how the JVM finds the stack of a thread that attaches.
EXPORT int pthread_getattr_np(pthread_t thread, pthread_attr_t *attr) {
    if (!self.is_attaching || !pthread_equal(thread, pthread_self()))
        return NEXT(pthread_getattr_np)(thread, attr);
    pthread_attr_init(attr);
    pthread_attr_setguardsize(attr, 0);
    return pthread_attr_setstack(attr, self.stack, JAVA_STACK_BYTES);
}
