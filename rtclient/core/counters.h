/* Sites that are only counted. Each thread context has a counter for every site number. The
 * counters pass to the context's next thread and are never reset, so the collector only sums them
 * over the contexts. */
#ifndef INSTR_RTCLIENT_CORE_COUNTERS_H
#define INSTR_RTCLIENT_CORE_COUNTERS_H

/* Returns true if this process, or one that it was forked from, has counted. Needs no lock. */
bool counters_are_used(void);
/* Zeroes the counters that a forked child has inherited. */
void counters_reset(void);
/* Makes the counters of every context visible in the shared file. */
void counters_share(void);
/* Sends each thread's next count to the slow path, which finds it an array for the current number
 * of sites. Call it before sites beyond the previous capacity get their numbers. */
void counters_invalidate(void);

#endif
