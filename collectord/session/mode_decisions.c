#include "collectord/session/mode_decisions.h"

#include <stdatomic.h>

/* A chunk with fewer events says little about the events to come. */
enum { MIN_REPRESENTATIVE_EVENTS = 10'000 };

struct mode_decisions {
    _Atomic bool needs_early_chunks, has_changes;
    _Atomic uint64_t limited_calls;

    GMutex mutex; /* guards the following */
    struct mode_policy *policy;
    GArray *changes;
};

static GArray *create_change_list(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mode_change));
}

struct mode_decisions *mode_decisions_new(struct call_limits limits)
{
    struct mode_decisions *decisions = g_atomic_rc_box_new0(struct mode_decisions);
    decisions->needs_early_chunks = true;
    g_mutex_init(&decisions->mutex);
    decisions->policy = mode_policy_new(limits);
    decisions->changes = create_change_list();
    return decisions;
}

static void clear_decisions(void *data)
{
    struct mode_decisions *decisions = data;
    g_mutex_clear(&decisions->mutex);
    mode_policy_free(decisions->policy);
    g_array_unref(decisions->changes);
}

void mode_decisions_unref(struct mode_decisions *decisions)
{
    g_atomic_rc_box_release_full(decisions, clear_decisions);
}

static void unlock_decisions(struct mode_decisions *decisions)
{
    decisions->has_changes = decisions->changes->len;
    g_mutex_unlock(&decisions->mutex);
}

/* The mean alone would also count the time for which a few calls were preempted. */
static bool has_long_calls(const struct function_summary *entry)
{
    if (entry->total_ns / entry->calls < LONG_CALL_NS)
        return false;
    uint64_t median_ns = function_summary_get_quantile(entry, 0.5);
    return !median_ns || median_ns >= LONG_CALL_NS;
}

/* A summary multiplies by the chunk's sampling weight, but only recorded calls cost anything. */
static GArray *list_usages(const struct summary *summary, uint32_t weight)
{
    GArray *usages = g_array_sized_new(FALSE, FALSE, sizeof(struct function_usage),
                                       g_hash_table_size(summary->functions));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        if (!entry->calls)
            continue;
        struct function_usage usage = {entry->function, entry->calls / weight,
                                       entry->total_ns / weight, has_long_calls(entry)};
        g_array_append_val(usages, usage);
    }
    return usages;
}

static void on_chunk_encoded(void *context, const struct chunk *chunk,
                             const struct chunk_entry *entry)
{
    struct mode_decisions *decisions = context;
    g_autoptr(GArray) usages = list_usages(entry->summary, chunk->weight);
    g_mutex_lock(&decisions->mutex);
    uint64_t limited_calls = mode_policy_add_chunk(
        decisions->policy, chunk->start_ns, chunk->end_ns, (struct function_usage *)usages->data,
        usages->len, decisions->changes);
    mode_policy_enforce_limits(decisions->policy, decisions->changes);
    unlock_decisions(decisions);
    decisions->limited_calls += limited_calls;
    if (chunk->events >= MIN_REPRESENTATIVE_EVENTS)
        decisions->needs_early_chunks = 2 * limited_calls >= chunk->events / 4;
    mode_decisions_unref(decisions);
}

struct chunk_callback mode_decisions_make_callback(struct mode_decisions *decisions)
{
    return (struct chunk_callback){on_chunk_encoded, g_atomic_rc_box_acquire(decisions)};
}

GArray *mode_decisions_take_changes(struct mode_decisions *decisions)
{
    if (!decisions->has_changes)
        return NULL;
    g_mutex_lock(&decisions->mutex);
    GArray *changes = decisions->changes;
    decisions->changes = create_change_list();
    unlock_decisions(decisions);
    return changes;
}

uint64_t mode_decisions_take_limited_calls(struct mode_decisions *decisions)
{
    return atomic_exchange(&decisions->limited_calls, 0);
}

bool mode_decisions_need_early_chunks(const struct mode_decisions *decisions)
{
    return decisions->needs_early_chunks;
}

void mode_decisions_set_limits(struct mode_decisions *decisions, struct call_limits limits)
{
    g_mutex_lock(&decisions->mutex);
    mode_policy_set_limits(decisions->policy, limits);
    unlock_decisions(decisions);
}

void mode_decisions_review(struct mode_decisions *decisions, uint64_t elapsed_ns)
{
    g_mutex_lock(&decisions->mutex);
    mode_policy_review(decisions->policy, elapsed_ns, decisions->changes);
    unlock_decisions(decisions);
}

void mode_decisions_mark_library(struct mode_decisions *decisions, uint64_t function)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&decisions->mutex);
    mode_policy_mark_library(decisions->policy, function);
}

void mode_decisions_pin(struct mode_decisions *decisions, uint64_t function)
{
    g_mutex_lock(&decisions->mutex);
    mode_policy_pin(decisions->policy, function);
    struct mode_change change = {function, MODE_TIMED};
    g_array_append_val(decisions->changes, change);
    unlock_decisions(decisions);
}

void mode_decisions_unpin_all(struct mode_decisions *decisions)
{
    g_mutex_lock(&decisions->mutex);
    mode_policy_unpin_all(decisions->policy);
    unlock_decisions(decisions);
}

void mode_decisions_adopt(struct mode_decisions *decisions, uint64_t function,
                          enum function_mode mode)
{
    g_mutex_lock(&decisions->mutex);
    struct mode_change change = {function, mode_policy_adopt(decisions->policy, function, mode)};
    g_array_append_val(decisions->changes, change);
    unlock_decisions(decisions);
}

uint32_t mode_decisions_count_timed(struct mode_decisions *decisions, GHashTable *excluded)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&decisions->mutex);
    return mode_policy_count_timed(decisions->policy, excluded);
}
