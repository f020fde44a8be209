#include "collectord/policy/mode_policy.h"

#include "common/units.h"

#include <math.h>
#include <string.h>

/* Hysteresis: the parts of a limit that the functions which keep a mode may use, when it is
 * enforced and when it is reviewed. */
#define ENFORCED_SHARE 0.65
#define REVIEWED_SHARE 0.5
/* The part of that which goes to the rarest functions, before any goes to the longest. */
#define RARE_SHARE (1.0 / 3)
/* After an overflow, so many more calls above the limit cause the next. */
#define REFILL_CALLS (BURST_CALLS / 8.0)
/* The chunk of a thread that was idle begins long before its calls. */
#define MAX_CHUNK_SPAN_NS (500 * NS_PER_MS)

/* Limit `i` applies to the calls of functions whose mode is at most `i`. */
enum { LIMIT_COUNT = MODE_COUNTED };

enum window { WINDOW_RECENT, WINDOW_REVIEW, WINDOW_COUNT };

struct function_state {
    uint64_t key;
    uint64_t lifetime_calls;
    uint64_t window_calls[WINDOW_COUNT];
    uint64_t short_calls_end_ns; /* the latest end of a chunk in which its calls were short */
    double duration_sum_ns, duration_count; /* of recorded calls; both decay at each review */
    enum function_mode mode;
    bool is_pinned, is_library;
    bool is_listed[WINDOW_COUNT];
};

struct bucket {
    double calls_per_second, level;
};

struct mode_policy {
    GHashTable *functions; /* key -> struct function_state */
    /* The functions with calls in each window; for WINDOW_REVIEW also all that are not timed. */
    GPtrArray *listed[WINDOW_COUNT];
    struct bucket buckets[LIMIT_COUNT];
    uint64_t latest_ns; /* the latest end of a chunk, or 0 */

    /* WINDOW_RECENT began when limits were last enforced or all buckets were last empty. */
    uint64_t recent_start_ns;
    double recent_calls, recent_weighted_span_ns; /* sums over chunks: calls, and calls * span */
};

struct mode_policy *mode_policy_new(struct call_limits limits)
{
    struct mode_policy *policy = g_new(struct mode_policy, 1);
    *policy = (struct mode_policy){.functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   .listed = {g_ptr_array_new(), g_ptr_array_new()}};
    mode_policy_set_limits(policy, limits);
    return policy;
}

void mode_policy_free(struct mode_policy *policy)
{
    for (int window = 0; window < WINDOW_COUNT; window++)
        g_ptr_array_unref(policy->listed[window]);
    g_hash_table_unref(policy->functions);
    g_free(policy);
}

void mode_policy_set_limits(struct mode_policy *policy, struct call_limits limits)
{
    policy->buckets[MODE_TIMED].calls_per_second = limits.timed;
    policy->buckets[MODE_UNTIMED].calls_per_second = limits.recorded;
}

static struct function_state *intern_function(struct mode_policy *policy, uint64_t key)
{
    struct function_state *function = g_hash_table_lookup(policy->functions, (void *)key);
    if (!function) {
        function = g_new0(struct function_state, 1);
        function->key = key;
        g_hash_table_insert(policy->functions, (void *)key, function);
    }
    return function;
}

static void add_to_window(struct mode_policy *policy, enum window window,
                          struct function_state *function, uint64_t call_count)
{
    if (!function->is_listed[window])
        g_ptr_array_add(policy->listed[window], function);
    function->is_listed[window] = true;
    function->window_calls[window] += call_count;
}

static void clear_window(struct mode_policy *policy, enum window window)
{
    GPtrArray *listed = policy->listed[window];
    size_t kept_count = 0;
    for (size_t i = 0; i < listed->len; i++) {
        struct function_state *function = listed->pdata[i];
        function->window_calls[window] = 0;
        function->is_listed[window] = window == WINDOW_REVIEW && function->mode != MODE_TIMED;
        if (function->is_listed[window])
            listed->pdata[kept_count++] = function;
    }
    g_ptr_array_set_size(listed, (int)kept_count);
    if (window == WINDOW_RECENT) {
        policy->recent_start_ns = policy->latest_ns;
        policy->recent_calls = policy->recent_weighted_span_ns = 0;
    }
}

static double get_permitted_calls(const struct bucket *bucket, double span_ns)
{
    return isinf(bucket->calls_per_second) ? INFINITY
                                           : bucket->calls_per_second * span_ns / NS_PER_SECOND;
}

static void change_mode(struct function_state *function, enum function_mode mode, GArray *changes)
{
    function->mode = mode;
    struct mode_change change = {function->key, mode};
    g_array_append_val(changes, change);
}

static double get_mean_ns(const struct function_state *function)
{
    return function->duration_sum_ns / MAX(function->duration_count, 1);
}

static bool is_long_library_function(const struct function_state *function)
{
    return function->is_library &&
           get_mean_ns(function) >= LONG_LIBRARY_CALL_NS * (function->mode == MODE_TIMED ? 0.5 : 1);
}

/* Makes an untimed function timed if its calls are long in the chunk from `start_ns` to `end_ns`.
 * It stays untimed if they were short after `start_ns`, as in another thread: it would oscillate.
 */
static void promote_if_long(struct function_state *function, bool is_long, uint64_t start_ns,
                            uint64_t end_ns, GArray *changes)
{
    if (!is_long) {
        function->short_calls_end_ns = MAX(function->short_calls_end_ns, end_ns);
    } else if (function->mode == MODE_UNTIMED && function->short_calls_end_ns <= start_ns) {
        change_mode(function, MODE_TIMED, changes);
        memset(function->window_calls, 0, sizeof function->window_calls);
    }
}

/* Adds `usage` to the windows, and its calls to `limited_calls` for each limit that applies. */
static void add_usage(struct mode_policy *policy, struct function_state *function,
                      const struct function_usage *usage, uint64_t limited_calls[LIMIT_COUNT])
{
    function->lifetime_calls += usage->call_count;
    if (function->is_pinned || usage->is_long || function->lifetime_calls < MIN_LIMITED_CALLS)
        return;
    if (usage->total_ns) {
        function->duration_sum_ns += (double)usage->total_ns;
        function->duration_count += (double)usage->call_count;
    }
    add_to_window(policy, WINDOW_REVIEW, function, usage->call_count);
    if (function->mode != MODE_COUNTED)
        add_to_window(policy, WINDOW_RECENT, function, usage->call_count);
    for (int limit = function->mode; limit < LIMIT_COUNT; limit++)
        if (limit != MODE_TIMED || !is_long_library_function(function))
            limited_calls[limit] += usage->call_count;
}

uint64_t mode_policy_add_chunk(struct mode_policy *policy, uint64_t start_ns, uint64_t end_ns,
                               const struct function_usage *usages, size_t usage_count,
                               GArray *changes)
{
    if (!policy->latest_ns)
        policy->latest_ns = policy->recent_start_ns = start_ns;
    uint64_t limited_calls[LIMIT_COUNT] = {};
    for (size_t i = 0; i < usage_count; i++) {
        if (!usages[i].call_count)
            continue;
        struct function_state *function = intern_function(policy, usages[i].function);
        promote_if_long(function, usages[i].is_long, start_ns, end_ns, changes);
        add_usage(policy, function, &usages[i], limited_calls);
        if (function->mode == MODE_UNTIMED && is_long_library_function(function))
            change_mode(function, MODE_TIMED, changes);
    }
    double call_count = (double)limited_calls[MODE_UNTIMED];
    policy->recent_calls += call_count;
    policy->recent_weighted_span_ns +=
        call_count * (double)MIN(end_ns - start_ns, MAX_CHUNK_SPAN_NS);

    uint64_t advance_ns = MAX(end_ns, policy->latest_ns) - policy->latest_ns;
    policy->latest_ns += advance_ns;
    bool are_all_empty = true;
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        struct bucket *bucket = &policy->buckets[limit];
        bucket->level +=
            (double)limited_calls[limit] - get_permitted_calls(bucket, (double)advance_ns);
        bucket->level = MAX(bucket->level, 0);
        are_all_empty &= bucket->level == 0;
    }
    if (are_all_empty)
        clear_window(policy, WINDOW_RECENT);
    return limited_calls[MODE_UNTIMED];
}

struct candidate {
    struct function_state *function;
    double call_count, mean_ns;
    enum function_mode mode; /* the most exact one that the limits so far allow */
};

static int compare_keys(const struct candidate *a, const struct candidate *b)
{
    return (a->function->key > b->function->key) - (a->function->key < b->function->key);
}

static int compare_rarest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = (a->call_count > b->call_count) - (a->call_count < b->call_count);
    return order ? order : compare_keys(a, b);
}

static int compare_longest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = (a->mean_ns < b->mean_ns) - (a->mean_ns > b->mean_ns);
    return order ? order : compare_keys(a, b);
}

static int compare_library_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = b->function->is_library - a->function->is_library;
    return order ? order : compare_longest_first(a, b);
}

/* Returns a struct candidate for each function of `window` that is not pinned, with its present
 * mode. */
static GArray *list_candidates(const struct mode_policy *policy, enum window window)
{
    const GPtrArray *listed = policy->listed[window];
    GArray *candidates = g_array_sized_new(FALSE, FALSE, sizeof(struct candidate), listed->len + 1);
    for (size_t i = 0; i < listed->len; i++) {
        struct function_state *function = listed->pdata[i];
        struct candidate candidate = {function, (double)function->window_calls[window],
                                      get_mean_ns(function), function->mode};
        if (!function->is_pinned)
            g_array_append_val(candidates, candidate);
    }
    return candidates;
}

static bool is_limited(const struct candidate *candidate, int limit)
{
    return (int)candidate->mode <= limit &&
           (limit != MODE_TIMED || !is_long_library_function(candidate->function));
}

/* Gives candidates the mode after `limit`, until those whose mode is at most `limit` have no more
 * than `permitted_calls`. If `can_demote` is false, none gets a cheaper mode than its function has,
 * and its calls leave less for the shorter functions. Reorders `candidates`. */
static void apply_limit(GArray *candidates, int limit, double permitted_calls, bool can_demote)
{
    if (isinf(permitted_calls))
        return;
    struct candidate *candidate = (struct candidate *)candidates->data;
    const struct candidate *end = candidate + candidates->len;
    double call_count = 0;
    g_array_sort(candidates, compare_rarest_first);
    for (; candidate < end; candidate++) {
        double added_calls = is_limited(candidate, limit) ? candidate->call_count : 0;
        if (call_count + added_calls > permitted_calls * RARE_SHARE)
            break;
        call_count += added_calls;
    }
    qsort(candidate, end - candidate, sizeof *candidate,
          limit == MODE_TIMED ? compare_longest_first : compare_library_first);
    for (; candidate < end; candidate++) {
        if (!is_limited(candidate, limit))
            continue;
        bool keeps_mode = !can_demote && (int)candidate->function->mode <= limit;
        if (keeps_mode || call_count + candidate->call_count <= permitted_calls)
            call_count += candidate->call_count;
        else
            candidate->mode = limit + 1;
    }
}

/* Chunks of several threads overlap, so the latest end may hardly have advanced. */
static double get_recent_span_ns(const struct mode_policy *policy)
{
    return MAX((double)(policy->latest_ns - policy->recent_start_ns),
               policy->recent_weighted_span_ns / MAX(policy->recent_calls, 1));
}

void mode_policy_enforce_limits(struct mode_policy *policy, GArray *changes)
{
    g_autoptr(GArray) candidates = NULL;
    for (int limit = LIMIT_COUNT - 1; limit >= 0; limit--) {
        struct bucket *bucket = &policy->buckets[limit];
        if (bucket->level <= BURST_CALLS)
            continue;
        if (!candidates)
            candidates = list_candidates(policy, WINDOW_RECENT);
        apply_limit(candidates, limit,
                    ENFORCED_SHARE * get_permitted_calls(bucket, get_recent_span_ns(policy)), true);
        bucket->level = BURST_CALLS - REFILL_CALLS;
    }
    if (!candidates)
        return;
    g_array_sort(candidates, compare_rarest_first);
    for (size_t i = candidates->len; i--;) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (candidate->mode == candidate->function->mode)
            continue;
        change_mode(candidate->function, candidate->mode, changes);
        add_to_window(policy, WINDOW_REVIEW, candidate->function, 0);
    }
    clear_window(policy, WINDOW_RECENT);
}

void mode_policy_review(struct mode_policy *policy, uint64_t elapsed_ns, GArray *changes)
{
    g_autoptr(GArray) candidates = list_candidates(policy, WINDOW_REVIEW);
    for (size_t i = 0; i < candidates->len; i++)
        g_array_index(candidates, struct candidate, i).mode = MODE_TIMED;
    for (int limit = LIMIT_COUNT - 1; limit >= 0; limit--)
        apply_limit(candidates, limit,
                    REVIEWED_SHARE *
                        get_permitted_calls(&policy->buckets[limit], (double)elapsed_ns),
                    false);
    for (size_t i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        struct function_state *function = candidate->function;
        if (candidate->mode < function->mode)
            change_mode(function, candidate->mode, changes);
        if (function->duration_count >= 2) {
            function->duration_sum_ns /= 2;
            function->duration_count /= 2;
        }
    }
    clear_window(policy, WINDOW_REVIEW);
}

void mode_policy_mark_library(struct mode_policy *policy, uint64_t function)
{
    intern_function(policy, function)->is_library = true;
}

void mode_policy_pin(struct mode_policy *policy, uint64_t function)
{
    struct function_state *state = intern_function(policy, function);
    state->is_pinned = true;
    state->mode = MODE_TIMED;
}

void mode_policy_unpin_all(struct mode_policy *policy)
{
    GHashTableIter functions;
    g_hash_table_iter_init(&functions, policy->functions);
    for (struct function_state *state; g_hash_table_iter_next(&functions, NULL, (void **)&state);)
        state->is_pinned = false;
}

enum function_mode mode_policy_adopt(struct mode_policy *policy, uint64_t function,
                                     enum function_mode mode)
{
    struct function_state *state = intern_function(policy, function);
    while (mode != MODE_TIMED && isinf(policy->buckets[mode - 1].calls_per_second))
        mode--;
    state->mode = state->is_pinned ? MODE_TIMED : mode;
    add_to_window(policy, WINDOW_REVIEW, state, 0);
    return state->mode;
}

uint32_t mode_policy_count_timed(const struct mode_policy *policy, GHashTable *excluded)
{
    uint32_t count = 0;
    GHashTableIter functions;
    g_hash_table_iter_init(&functions, policy->functions);
    for (struct function_state *state; g_hash_table_iter_next(&functions, NULL, (void **)&state);)
        count += state->lifetime_calls && state->mode == MODE_TIMED &&
                 !g_hash_table_contains(excluded, (void *)state->key);
    return count;
}
