/* The code of `void f(void **save, void *resume)`, which saves the registers on this stack and its
 * pointer in `save`, and goes on with the stack `resume`. */
#ifndef INSTR_TESTS_SWITCH_STACKS_H
#define INSTR_TESTS_SWITCH_STACKS_H

// clang-format off
#ifdef __x86_64__
enum { SAVED_WORDS = 8, RETURN_WORD = 6 };
#define SWITCH_STACKS                                                                              \
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"                           \
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                                           \
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
#else
enum { SAVED_WORDS = 12, RETURN_WORD = 11 };
#define SWITCH_STACKS                                                                              \
    "stp x19, x20, [sp, -96]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"                   \
    "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"                     \
    "mov x2, sp; str x2, [x0]; mov sp, x1\n"                                                       \
    "ldp x29, x30, [sp, 80]; ldp x27, x28, [sp, 64]; ldp x25, x26, [sp, 48]\n"                     \
    "ldp x23, x24, [sp, 32]; ldp x21, x22, [sp, 16]; ldp x19, x20, [sp], 96; ret\n"
#endif
// clang-format on

#endif
