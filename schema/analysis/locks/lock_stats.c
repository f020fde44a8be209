#include "schema/analysis/locks/lock_stats.h"

#include "schema/analysis/locks/contention.h"
#include "schema/analysis/locks/summarized_locks.h"

struct aggregation {
    struct lock_stats_request request;
    GHashTable *rows;
    GHashTable *holds; /* for SUBJECT_LOCK_WAITS: rows with no kind and no waiter */
    const struct selection *selection;
    uint64_t event_count; /* of the summaries */
};

static guint hash_row(const void *key)
{
    const struct lock_stats *row = key;
    return (row->lock.address >> 3) + ((uintptr_t)row->lock.heap_origin >> 4) +
           (uintptr_t)row->waiter * 0x9e3779b1U + (uintptr_t)row->holder * 0x85ebca6bU;
}

static gboolean is_same_row(const void *left, const void *right)
{
    const struct lock_stats *a = left, *b = right;
    return a->lock.process == b->lock.process && a->lock.address == b->lock.address &&
           a->lock.heap_origin == b->lock.heap_origin && a->kind == b->kind &&
           a->waiter == b->waiter && a->holder == b->holder;
}

static void free_row(void *data)
{
    struct lock_stats *row = data;
    g_clear_pointer(&row->addresses, g_hash_table_unref);
    g_free(row);
}

/* Returns the row of `rows` for `key`, whose `lock` is a single lock. */
static struct lock_stats *get_row(const struct aggregation *aggregation, GHashTable *rows,
                                  struct lock_stats key)
{
    uint64_t address = key.lock.address;
    if (aggregation->request.by_site)
        key.lock = lock_names_get_site(aggregation->request.names, key.lock);
    struct lock_stats *row = g_hash_table_lookup(rows, &key);
    if (!row) {
        if (aggregation->request.by_site && rows == aggregation->rows)
            key.addresses = g_hash_table_new(NULL, NULL);
        g_hash_table_add(rows, row = g_memdup2(&key, sizeof key));
    }
    if (row->addresses)
        g_hash_table_add(row->addresses, (void *)address);
    return row;
}

static const char *get_kind(enum lock_site mode, bool separates_readers)
{
    static const char rwlock[] = "rwlock";
    bool is_rwlock = mode == WAIT_READ || mode == WAIT_WRITE;
    return is_rwlock && !separates_readers ? rwlock : get_wait_mode_name(mode);
}

static struct interval_stats make_single_interval(uint64_t start_ns, uint64_t ns,
                                                  bool is_unfinished)
{
    return (struct interval_stats){ns, 1, ns, start_ns, is_unfinished};
}

/* `waits` has its lock, both stacks, `waits` and `failed_wait_count` set. */
static void add_waits(struct aggregation *aggregation, enum lock_site mode, struct lock_stats waits)
{
    if ((mode == WAIT_CONDITION) != (aggregation->request.subject == SUBJECT_CONDITION_WAITS))
        return;
    bool by_waiter = aggregation->request.by_waiter;
    struct lock_stats *row =
        get_row(aggregation, aggregation->rows,
                (struct lock_stats){waits.lock, get_kind(mode, by_waiter),
                                    by_waiter ? waits.waiter : NULL, .holder = waits.holder});
    interval_stats_merge(&row->waits, &waits.waits);
    row->failed_wait_count += waits.failed_wait_count;
}

static void add_share(struct aggregation *aggregation, const struct wait *wait, struct share share)
{
    add_waits(aggregation, wait->mode,
              (struct lock_stats){wait->lock, .waiter = wait->stack, .holder = share.holder,
                                  .waits = make_single_interval(wait->start_ns, share.ns,
                                                                wait->end == WAIT_UNFINISHED),
                                  .failed_wait_count = wait->end == WAIT_FAILED});
}

static void add_wait(const struct wait *wait, void *data)
{
    struct aggregation *aggregation = data;
    if (!aggregation->request.by_holder)
        add_share(aggregation, wait, (struct share){.ns = wait->ns});
    for (size_t i = 0; aggregation->request.by_holder && i < wait->share_count; i++)
        add_share(aggregation, wait, wait->shares[i]);
}

/* Reads only the lock, the mode, the stack and `is_selected` of `hold`. */
static void add_holds(struct aggregation *aggregation, const struct hold *hold,
                      struct interval_stats stats)
{
    bool by_holder = aggregation->request.by_holder;
    bool is_subject = aggregation->request.subject == SUBJECT_HOLDS;
    if (is_subject && !hold->is_selected)
        return;
    struct lock_stats key = {hold->lock, is_subject ? get_kind(hold->mode, by_holder) : NULL,
                             .holder = by_holder ? hold->stack : NULL};
    struct lock_stats *row =
        get_row(aggregation, is_subject ? aggregation->rows : aggregation->holds, key);
    interval_stats_merge(&row->holds, &stats);
}

static void add_hold(const struct hold *hold, void *aggregation)
{
    add_holds(aggregation, hold,
              make_single_interval(hold->start_ns, hold->ns, hold->is_unfinished));
}

static void add_summarized_row(const struct summarized_lock_row *resolved, void *data)
{
    struct aggregation *aggregation = data;
    const struct lock_row *row = resolved->row;
    bool is_hold = row->kind == LOCK_ROW_HOLDS;
    const struct stack *stack = is_hold ? resolved->holder : resolved->waiter;
    bool is_selected = stack && stack_is_selected(stack, aggregation->selection);
    if (is_hold) {
        aggregation->event_count += 2 * row->stats.count - row->stats.unfinished_count;
        add_holds(aggregation,
                  &(struct hold){.lock = resolved->lock,
                                 .mode = row->mode,
                                 .stack = stack,
                                 .is_selected = is_selected},
                  row->stats);
        return;
    }
    aggregation->event_count += row->kind == LOCK_ROW_WAITS ? row->stats.count : 0;
    if (is_selected && aggregation->request.subject != SUBJECT_HOLDS &&
        (row->kind == LOCK_ROW_SHARES) == aggregation->request.by_holder)
        add_waits(aggregation, row->mode,
                  (struct lock_stats){resolved->lock, .waiter = stack, .holder = resolved->holder,
                                      .waits = row->stats, .failed_wait_count = row->failed_count});
}

static void copy_holds(void *key, void *, void *holds)
{
    struct lock_stats *row = key;
    const struct lock_stats *source =
        g_hash_table_lookup(holds, &(struct lock_stats){row->lock, .holder = row->holder});
    if (source)
        row->holds = source->holds;
}

GHashTable *read_lock_stats(struct scope scope, struct lock_stats_request request,
                            uint64_t *event_count)
{
    g_autoptr(GHashTable) holds = g_hash_table_new_full(hash_row, is_same_row, free_row, NULL);
    struct aggregation aggregation = {request,
                                      g_hash_table_new_full(hash_row, is_same_row, free_row, NULL),
                                      holds, .selection = scope.selection};
    g_autoptr(GPtrArray) replayed_runs = g_ptr_array_new();
    for (size_t i = 0; i < scope.selection->runs->len; i++) {
        struct run *run = scope.selection->runs->pdata[i];
        if (!visit_summarized_locks(scope, run, request.stacks, add_summarized_row, &aggregation))
            g_ptr_array_add(replayed_runs, run);
    }
    struct selection replayed = *scope.selection;
    replayed.runs = replayed_runs;
    scope.selection = &replayed;
    g_autoptr(LockReplay) replay = lock_replay_new(
        scope, (struct contention){request.stacks, request.names,
                                   request.subject == SUBJECT_HOLDS ? NULL : add_wait,
                                   request.subject == SUBJECT_CONDITION_WAITS ? NULL : add_hold,
                                   &aggregation});
    *event_count = aggregation.event_count + (replayed_runs->len ? lock_replay_finish(replay) : 0);
    g_hash_table_foreach(aggregation.rows, copy_holds, holds);
    return aggregation.rows;
}
