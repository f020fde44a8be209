/* Reads the positions of traced threads in their buffers, at random intervals, on a thread of its
 * own. The records give the exact stack at each position, so this is a sampling profiler that needs
 * no signal and no privilege.
 *
 * Each round reads a fixed maximum of threads, so its cost does not grow with their number. With no
 * process to sample, the sampler sleeps. Call from one thread. */
#ifndef INSTR_COLLECTORD_SESSION_POSITION_SAMPLER_H
#define INSTR_COLLECTORD_SESSION_POSITION_SAMPLER_H

#include "collectord/decode/decoder.h"
#include "collectord/session/mapping.h"

/* `interval_ns` is the mean time between samples of a running thread. It becomes up to a
 * millisecond once the sampler has used `cpu_burst_ns` more than its share of a core. */
struct position_sampler *position_sampler_new(uint64_t interval_ns, uint64_t cpu_burst_ns);
/* All of its processes must have been freed. */
void position_sampler_free(struct position_sampler *sampler);

/* It is not sampled until sampled_process_set_mapping. */
struct sampled_process *sampled_process_new(struct position_sampler *sampler);
void sampled_process_free(struct sampled_process *process);
/* Samples the slots of `mapping`, or with null stops sampling. The previous one is not used after
 * this returns. */
void sampled_process_set_mapping(struct sampled_process *process, const struct mapping *mapping);
/* Unmaps the pages that sampling has touched, which would count as the collector's memory. */
void sampled_process_release_pages(struct sampled_process *process);

/* Returns all struct buffer_sample of the thread `serial` that were not yet taken, in order; or
 * null if there are none. Their times are on the collector's monotonic clock. The caller frees
 * them. While a position stays the same for more than a few milliseconds, each sample of it
 * replaces the previous one. */
GArray *sampled_process_take_samples(struct sampled_process *process, uint32_t serial);
/* Discards the samples of the threads whose serials are not keys of `threads`. */
void sampled_process_retain_threads(struct sampled_process *process, GHashTable *threads);

#endif
