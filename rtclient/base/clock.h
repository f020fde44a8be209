/* The system clocks, read through the kernel's vDSO: libc's clock_gettime may be interposed by the
 * program, and traced. Reading a clock needs no lock. */
#ifndef INSTR_RTCLIENT_BASE_CLOCK_H
#define INSTR_RTCLIENT_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECONDS UINT64_C(1000000)

/* Until this is called, each clock read is a system call. */
void clock_find_vdso(void);
uint64_t read_clock_ns(clockid_t clock);
uint64_t read_monotonic_ns(void);
/* Returns CLOCK_REALTIME minus CLOCK_MONOTONIC. */
int64_t read_wall_offset_ns(void);

#endif
