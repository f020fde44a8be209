/* Chooses the mode of each function of one process, from the calls that it has made.
 *
 * Two rates are limited: that of timed calls, and that of recorded calls. Each limit has a leaky
 * bucket, which fills with calls and drains at the permitted rate. So a light load, or a burst of
 * fewer than BURST_CALLS, changes nothing. When a bucket overflows, the rarest and the longest
 * functions keep their mode as far as the limit allows, and the others get a cheaper one. A
 * periodic review gives functions a more exact mode again, if they fit in a smaller part of the
 * limit.
 *
 * It does no I/O, reads no clock, and is not thread-safe. Its cost follows the number of functions
 * that were called recently. Functions are named by their keys. */
#ifndef INSTR_COLLECTORD_POLICY_MODE_POLICY_H
#define INSTR_COLLECTORD_POLICY_MODE_POLICY_H

#include <glib.h>
#include <stdint.h>

/* In order of decreasing cost. */
enum function_mode { MODE_TIMED, MODE_UNTIMED, MODE_COUNTED, MODE_COUNT };

enum {
    BURST_CALLS = 100'000, /* a call is two events */
    /* A function with fewer calls since the process began is timed, whatever the limits. */
    MIN_LIMITED_CALLS = 32,
    /* So are functions whose calls take this long: their clock reads add about 0.1%. */
    LONG_CALL_NS = 50'000,
    /* The limit on timed calls does not apply to a library function whose mean reaches this, until
     * it falls to half. Only a timed call shows exactly for how long it was blocked. */
    LONG_LIBRARY_CALL_NS = 1000,
};

/* In calls per second. Either may be INFINITY. */
struct call_limits {
    double timed, recorded;
};

struct mode_policy *mode_policy_new(struct call_limits limits);
void mode_policy_free(struct mode_policy *policy);
void mode_policy_set_limits(struct mode_policy *policy, struct call_limits limits);

/* What one function did in one chunk. */
struct function_usage {
    uint64_t function;
    uint64_t call_count;
    uint64_t total_ns; /* on the stack; 0 if the calls were only counted */
    bool is_long;      /* whether a typical call took LONG_CALL_NS or more */
};

struct mode_change {
    uint64_t function;
    enum function_mode mode;
};

/* Adds a chunk of any thread. Chunks may come in any order. Returns the number of its calls that
 * the limit on recorded calls applies to. Appends a struct mode_change to `changes` for each
 * untimed function whose calls have become long. */
uint64_t mode_policy_add_chunk(struct mode_policy *policy, uint64_t start_ns, uint64_t end_ns,
                               const struct function_usage *usages, size_t usage_count,
                               GArray *changes);

/* If a bucket has overflowed, appends a struct mode_change to `changes` for each function that gets
 * a cheaper mode, hottest first. */
void mode_policy_enforce_limits(struct mode_policy *policy, GArray *changes);
/* Appends a change for each function that gets a more exact mode, given that the chunks since the
 * last review cover `elapsed_ns`. */
void mode_policy_review(struct mode_policy *policy, uint64_t elapsed_ns, GArray *changes);

/* Declares `function` a library function. Those are also the last to be counted. */
void mode_policy_mark_library(struct mode_policy *policy, uint64_t function);

/* Makes `function` timed until mode_policy_unpin_all. Its calls count against no limit. */
void mode_policy_pin(struct mode_policy *policy, uint64_t function);
void mode_policy_unpin_all(struct mode_policy *policy);
/* Proposes `mode`, which the policy did not choose, for `function`. Returns the mode that the
 * function now has, which is more exact if it is pinned or if no limit calls for `mode`. */
enum function_mode mode_policy_adopt(struct mode_policy *policy, uint64_t function,
                                     enum function_mode mode);

/* Counts the timed functions that have been called, except for the keys in the set `excluded`. */
uint32_t mode_policy_count_timed(const struct mode_policy *policy, GHashTable *excluded);

#endif
