/* Optimization hints that GCC and clang write differently. */
#ifndef INSTR_COMMON_COMPILER_H
#define INSTR_COMMON_COMPILER_H

/* SCALAR_LOOP goes before a loop of few iterations, which unrolling or vectorizing would slow.
 *
 * PRESERVE_CALLER_REGISTERS marks a rarely called function, so that a hot caller need not spill
 * registers around the call. GCC has no such calling convention for code that calls libc; for a
 * cold function it moves the spills to the cold path. */
#ifdef __clang__
#define SCALAR_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#define PRESERVE_CALLER_REGISTERS __attribute__((preserve_most))
#else
#define SCALAR_LOOP _Pragma("GCC unroll 1") _Pragma("GCC novector")
#define PRESERVE_CALLER_REGISTERS __attribute__((cold))
#endif

#endif
