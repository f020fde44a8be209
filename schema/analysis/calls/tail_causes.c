/* The summary's histogram gives the bucket in which the tail begins. Calls above that bucket are
 * added to their groups at once. Those in it are counted by group and exact duration, and the
 * slowest of them complete the tail after the scan. */
#include "schema/analysis/calls/tail_causes.h"

#include "schema/analysis/calls/call_comparison.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/analysis/calls/profile_scan.h"
#include "schema/reader/totals.h"

#include <math.h>

struct group_entry {
    struct cause_group group;
    uint64_t min_duration_ns;
    bool is_in_first_bucket; /* then the duration is part of the key */
};

struct grouping {
    const struct summary *summary;
    uint32_t first_bucket;
    GHashTable *typical_profiles; /* (void *)function -> struct call_profile, or null */
    struct wait_finder wait_finder;
    GMutex lock;
    GHashTable *entries; /* a set of struct group_entry */
};

static guint hash_entry(const void *key)
{
    const struct group_entry *entry = key;
    const struct call_cause *cause = &entry->group.cause;
    return cause->function + 3 * cause->caller + cause->kind +
           (entry->is_in_first_bucket ? CAUSE_KIND_COUNT * entry->min_duration_ns : 0);
}

static gboolean is_same_group(const void *left, const void *right)
{
    const struct group_entry *a = left, *b = right;
    const struct call_cause *first = &a->group.cause, *second = &b->group.cause;
    return first->kind == second->kind && first->function == second->function &&
           first->caller == second->caller && !first->page_faults == !second->page_faults &&
           wait_cause_is_similar(&first->wait, &second->wait) &&
           a->is_in_first_bucket == b->is_in_first_bucket &&
           (!a->is_in_first_bucket || a->min_duration_ns == b->min_duration_ns);
}

static void add_entry(GHashTable *entries, const struct group_entry *from)
{
    struct group_entry *into = g_hash_table_lookup(entries, from);
    if (!into) {
        g_hash_table_add(entries, g_memdup2(from, sizeof *from));
        return;
    }
    into->min_duration_ns = MIN(into->min_duration_ns, from->min_duration_ns);
    into->group.call_count += from->group.call_count;
    into->group.total_duration_ns += from->group.total_duration_ns;
    into->group.sampled_count += from->group.sampled_count;
    into->group.sampled_duration_ns += from->group.sampled_duration_ns;
    into->group.has_estimated_durations |= from->group.has_estimated_durations;
    struct wait_cause wait = into->group.cause.wait;
    if (wait.lock != from->group.cause.wait.lock)
        wait.lock = NULL;
    if (wait.holder_thread != from->group.cause.wait.holder_thread)
        wait.holder_thread = NULL;
    if (compare_slowest_first(&from->group.slowest, &into->group.slowest) < 0) {
        into->group.slowest = from->group.slowest;
        into->group.cause = from->group.cause;
    }
    into->group.cause.wait = wait;
}

static void add_call(const struct call_profile *profile, void *data)
{
    struct grouping *grouping = data;
    const struct found_call *call = &profile->call;
    struct call_causes causes = find_call_causes(
        profile, g_hash_table_lookup(grouping->typical_profiles, (void *)call->function));
    grouping->wait_finder.add_to_cause(grouping->wait_finder.data, call, causes.causes);
    const struct function_summary *totals =
        g_hash_table_lookup(grouping->summary->functions, (void *)call->function);
    bool is_sampled =
        totals && totals->estimated_calls && call->duration_ns < MIN_RANKED_ESTIMATE_NS;
    struct group_entry entry = {
        .group = {.call_count = 1,
                  .total_duration_ns = call->duration_ns,
                  .sampled_count = is_sampled,
                  .sampled_duration_ns = is_sampled * call->duration_ns,
                  .has_estimated_durations = call->error_ns,
                  .slowest = *call,
                  .cause = causes.causes[0]},
        .min_duration_ns = call->duration_ns,
        .is_in_first_bucket = histogram_get_bucket(call->duration_ns) == grouping->first_bucket,
    };
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&grouping->lock);
    add_entry(grouping->entries, &entry);
}

/* Sets the counts of all calls in `tail`. Returns the bucket of the tail's fastest call, and in
 * `*quota` how many calls of that bucket are in the tail. `*expected_count` is about how many calls
 * of the tail take `min_duration_ns` or more. */
static uint32_t find_first_bucket(struct tail_causes *tail, const struct summary *summary,
                                  double fraction, uint64_t min_duration_ns, uint64_t *quota,
                                  uint64_t *expected_count)
{
    struct histogram latencies = {};
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        function_summary_add_distribution(entry, &latencies);
        tail->finished_count += count_finished_calls(entry);
    }
    /* The factor keeps a product such as 0.07 * 100 from being rounded up to 8. */
    *quota = *expected_count = tail->tail_count =
        (uint64_t)ceil(fraction * (double)tail->finished_count * (1 - 1e-12));
    uint32_t bucket = 0, min_bucket = histogram_get_bucket(min_duration_ns);
    for (uint32_t index = latencies.length; index-- && !bucket;) {
        if (latencies.first + index < min_bucket) {
            *expected_count -= *quota;
            break;
        }
        if (latencies.counts[index] >= *quota)
            bucket = latencies.first + index;
        else
            *quota -= latencies.counts[index];
    }
    histogram_clear(&latencies);
    return bucket;
}

static GHashTable *profile_typical_calls(struct scope scope, const struct summary *summary)
{
    GHashTable *profiles =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)call_profile_free);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        if (entry->slow_count && entry->slowest->duration_ns >= scope.min_duration_ns)
            g_hash_table_insert(profiles, (void *)entry->function,
                                profile_typical_call(scope.selection, scope.max_depth, entry));
    return profiles;
}

static int compare_entries(const void *left, const void *right)
{
    const struct group_entry *a = left, *b = right;
    return compare_slowest_first(&a->group.slowest, &b->group.slowest);
}

/* Fills tail->groups from `entries`, with at most `quota` calls of the first bucket. */
static void collect_groups(struct tail_causes *tail, GHashTable *entries, uint64_t quota)
{
    g_autoptr(GList) slowest_first = g_list_sort(g_hash_table_get_keys(entries), compare_entries);
    g_autoptr(GHashTable) merged = g_hash_table_new_full(hash_entry, is_same_group, g_free, NULL);
    tail->min_duration_ns = UINT64_MAX;
    for (const GList *link = slowest_first; link; link = link->next) {
        struct group_entry entry = *(struct group_entry *)link->data;
        if (entry.is_in_first_bucket) {
            /* Long untimed calls are in the tail, but not in the histogram. */
            quota = MIN(quota, tail->tail_count - MIN(tail->found_count, tail->tail_count));
            quota -= entry.group.call_count = MIN(entry.group.call_count, quota);
            entry.group.total_duration_ns = entry.group.call_count * entry.min_duration_ns;
            entry.group.sampled_count = MIN(entry.group.sampled_count, entry.group.call_count);
            entry.group.sampled_duration_ns = entry.group.sampled_count * entry.min_duration_ns;
            entry.is_in_first_bucket = false;
        }
        if (!entry.group.call_count)
            break;
        tail->min_duration_ns = MIN(tail->min_duration_ns, entry.min_duration_ns);
        tail->found_count += entry.group.call_count;
        add_entry(merged, &entry);
    }
    GHashTableIter groups;
    g_hash_table_iter_init(&groups, merged);
    for (struct group_entry *entry; g_hash_table_iter_next(&groups, (void **)&entry, NULL);)
        g_array_append_val(tail->groups, entry->group);
}

/* Scales the sampled calls of all groups so that the tail has `expected_count` calls. */
static void extrapolate_groups(struct tail_causes *tail, uint64_t expected_count)
{
    struct cause_group *groups = (struct cause_group *)tail->groups->data;
    uint64_t sampled_count = 0;
    for (size_t i = 0; i < tail->groups->len; i++)
        sampled_count += groups[i].sampled_count;
    tail->grouped_count = tail->found_count;
    tail->is_extrapolated = sampled_count && expected_count > tail->found_count;
    for (size_t i = 0; i < tail->groups->len && tail->is_extrapolated; i++) {
        struct cause_group *group = &groups[i];
        if (!group->sampled_count)
            continue;
        double share = (double)group->sampled_count / (double)sampled_count;
        uint64_t added_count = llround(share * (double)(expected_count - tail->found_count));
        group->call_count += added_count;
        group->total_duration_ns +=
            added_count * (group->sampled_duration_ns / group->sampled_count);
        group->is_count_estimated = true;
        tail->grouped_count += added_count;
    }
}

struct tail_causes find_tail_causes(struct scope scope, const struct summary *summary,
                                    double fraction, struct wait_finder wait_finder)
{
    struct tail_causes tail = {.groups = g_array_new(FALSE, FALSE, sizeof(struct cause_group))};
    uint64_t quota, expected_count;
    uint32_t first_bucket =
        find_first_bucket(&tail, summary, fraction, scope.min_duration_ns, &quota, &expected_count);
    if (!tail.tail_count)
        return tail;
    scope.min_duration_ns = MAX(scope.min_duration_ns, histogram_get_bucket_minimum(first_bucket));
    g_autoptr(GHashTable) typical_profiles = profile_typical_calls(scope, summary);
    g_autoptr(GHashTable) entries = g_hash_table_new_full(hash_entry, is_same_group, g_free, NULL);
    struct grouping grouping = {summary, first_bucket, typical_profiles, wait_finder,
                                .entries = entries};
    g_mutex_init(&grouping.lock);
    scan_call_profiles(scope, add_call, &grouping);
    g_mutex_clear(&grouping.lock);
    collect_groups(&tail, entries, quota);
    extrapolate_groups(&tail, expected_count);
    return tail;
}
