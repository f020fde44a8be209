/* Function attributes and branch hints of the runtime. */
#ifndef INSTR_RTCLIENT_BASE_ATTRIBUTES_H
#define INSTR_RTCLIENT_BASE_ATTRIBUTES_H

#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __x86_64__
/* For functions that the stubs call: a _start written in C misaligns the stack by 8 bytes. */
#define REALIGN_STACK __attribute__((force_align_arg_pointer))
#else
#define REALIGN_STACK
#endif

#endif
