/* Per-function totals and per-site counts over any set of chunks. Summaries of disjoint sets merge
 * exactly. */
#ifndef INSTR_SCHEMA_FORMAT_SUMMARY_H
#define INSTR_SCHEMA_FORMAT_SUMMARY_H

#include "schema/format/chunk_iterator.h"
#include "schema/format/histogram.h"

enum { SUMMARY_SLOWEST = 10 };

struct slow_call {
    uint64_t duration_ns, start_ns;
    int64_t thread;    /* id in `threads` */
    uint64_t error_ns; /* the error bound of `duration_ns`; 0 when measured */
    struct thread_states states;
    bool has_states;
};

/* A call counts in `calls` at its start time, and in the latency fields at its end time. A call has
 * no latency if it is still open, was truncated by a gap, or has no known start. */
struct function_summary {
    uint64_t function; /* its key (module.h) */
    uint64_t calls;
    uint64_t counted_calls; /* those of `calls` that come from counters, and so have no times */
    uint64_t unwound;       /* calls left by an exception or a jump */
    uint64_t total_ns;      /* time on the stack, recursion counted once */
    uint64_t self_ns;
    uint64_t estimated_total_ns, estimated_self_ns; /* the parts of those that are estimates */
    uint64_t total_variance, self_variance;         /* of those parts, from sampling; in ns * us */
    /* Finished calls with an untimed entry or exit. They are not in the next two fields. The sum is
     * in program time for the calls that lie within one chunk. */
    uint64_t estimated_calls, estimated_latency_sum_ns;
    uint64_t latency_sum_ns;
    struct histogram latencies;
    /* The timed calls of chunks that also have untimed calls of the function, each weighted by the
     * untimed calls that it represents. Only the ratios of the counts are meaningful. */
    struct histogram untimed_weights;
    bool has_subtracted_cost; /* `total_ns` and `self_ns` exclude the modelled cost of records */
    bool lacks_states;        /* the states of some of its time are unknown */
    struct thread_states self_states, total_states; /* parts of `self_ns` and `total_ns` */
    uint64_t slow_floor_ns;                         /* faster calls cannot be among the slowest */
    uint32_t slow_count;
    struct slow_call *slowest; /* slowest first; among equals, earliest first */
};

/* The fields of struct function_summary that merge by addition. */
// clang-format off
#define FUNCTION_SUMMARY_SUMS(X)                                                                   \
    X(calls) X(counted_calls) X(unwound) X(total_ns) X(self_ns)                                    \
    X(estimated_total_ns) X(estimated_self_ns) X(total_variance) X(self_variance)                  \
    X(estimated_calls) X(estimated_latency_sum_ns) X(latency_sum_ns)
// clang-format on

struct summary {
    GHashTable *functions; /* (void *)key -> struct function_summary * */
    /* (void *)module hash -> table of (void *)site -> (void *)count. Exit sites are not counted. */
    GHashTable *sites;
};

struct summary *summary_new(void);
void summary_free(struct summary *summary);
typedef struct summary Summary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

/* Returns the entry of the key `function`, and creates it if there is none. */
struct function_summary *summary_get_entry(struct summary *summary, uint64_t function);

void summary_count_site(struct summary *summary, uint64_t module, uint32_t site, uint64_t count);
uint64_t summary_get_site_count(const struct summary *summary, uint64_t module, uint32_t site);
void summary_merge_sites(struct summary *into, const struct summary *from);

/* Adds the part of `chunk` that is in `window`; its slow calls get the id `thread`. Returns false,
 * with only a part added, if the chunk is damaged. A function with no time in the window may get an
 * entry of zeros. */
bool summary_add_chunk(struct summary *summary, const struct chunk *chunk, struct window window,
                       int64_t thread);
/* Adds all of `chunk`, which must come directly from a builder. Slow calls get thread 0. */
bool summary_add_built_chunk(struct summary *summary, const struct chunk *chunk);
/* As summary_add_chunk, as if calls more than `max_depth` deep had been inlined into their callers.
 */
bool summary_add_chunk_to_depth(struct summary *summary, const struct chunk *chunk,
                                struct window window, int64_t thread, uint32_t max_depth);
/* Inserts `call` into entry->slowest if it ranks among them. */
void function_summary_add_slow_call(struct function_summary *entry, struct slow_call call);
void summary_merge(struct summary *into, const struct summary *from);
/* As summary_merge, but leaves `from` empty, and takes time only for the smaller of the two.
 * Pointers to the entries of both become invalid. */
void summary_absorb(struct summary *into, struct summary *from);
void function_summary_merge(struct function_summary *into, const struct function_summary *from);
/* Subtracts `part`, a summary of some of the chunks of `whole`. Slow calls of `part` are removed
 * and not replaced, and site counts and `untimed_weights` are unchanged. Returns false if a count
 * of `part` exceeds that of `whole`, which then becomes 0. */
bool summary_subtract(struct summary *whole, const struct summary *part);
bool function_summary_is_empty(const struct function_summary *entry);
/* The number of finished calls whose entry and exit were both timed. */
uint64_t function_summary_get_timed_calls(const struct function_summary *entry);
/* The sampling error of `self_ns` and of `total_ns`, at about 95% confidence; 0 if measured. */
uint64_t function_summary_get_self_error(const struct function_summary *entry);
uint64_t function_summary_get_total_error(const struct function_summary *entry);
/* Adds the latencies of the timed calls to `into`, and the untimed calls in proportion to
 * entry->untimed_weights, unless that is empty. */
void function_summary_add_distribution(const struct function_summary *entry,
                                       struct histogram *into);
/* The mean latency of all finished calls, and a quantile of function_summary_add_distribution; 0 if
 * no call finished. If all calls were timed, a quantile is within HISTOGRAM_ERROR, and exact if its
 * call is in `slowest`. Quantile 1 is the first of `slowest`, timed or not. With no timed call,
 * every quantile is the mean. */
uint64_t function_summary_get_mean(const struct function_summary *entry);
uint64_t function_summary_get_quantile(const struct function_summary *entry, double fraction);
/* Frees the members of an `entry` that is not part of a summary. */
void function_summary_clear(struct function_summary *entry);
/* Assigns all slow calls to a thread, for a summary made before the thread had an id. */
void summary_set_thread(struct summary *summary, int64_t thread);

/* Encode and decode the `data` blob of a row of `summaries`. A damaged blob adds nothing. */
GBytes *summary_encode(const struct summary *summary);
bool summary_add_encoded(struct summary *summary, const uint8_t *data, size_t size, GError **error);

#endif
