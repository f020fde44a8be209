#include "schema/analysis/calls/final_events.h"

/* The times of the latest events seen so far. */
struct latest {
    GArray *times;
    uint64_t limit;
    uint64_t cutoff_ns; /* the time of the `limit`th latest event, once that many are seen */
    uint64_t ties;      /* events at `cutoff_ns` that were dropped from `times` */
};

static int compare_times_descending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

static void trim_times(struct latest *latest)
{
    if (latest->times->len < latest->limit)
        return;
    g_array_sort(latest->times, compare_times_descending);
    const uint64_t *times = (const uint64_t *)latest->times->data;
    if (times[latest->limit - 1] != latest->cutoff_ns)
        latest->ties = 0;
    latest->cutoff_ns = times[latest->limit - 1];
    for (size_t i = latest->limit; i < latest->times->len; i++)
        latest->ties += times[i] == latest->cutoff_ns;
    g_array_set_size(latest->times, latest->limit);
}

static bool record_time(struct timeline_cursor *timeline_cursor, const struct site *, void *data)
{
    struct latest *latest = data;
    if (timeline_cursor->step.time_ns >= latest->cutoff_ns)
        g_array_append_val(latest->times, timeline_cursor->step.time_ns);
    if (latest->times->len / 2 > latest->limit)
        trim_times(latest);
    return true;
}

static int compare_end_times_descending(const void *left, const void *right)
{
    const struct chunk_ref *a = left, *b = right;
    return compare_times_descending(&a->end_ns, &b->end_ns);
}

static void find_cutoff(struct scope scope, const GArray *refs, struct latest *latest)
{
    g_autoptr(GArray) latest_first = g_array_copy((GArray *)refs);
    g_array_sort(latest_first, compare_end_times_descending);
    g_autoptr(GArray) single_chunk = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    for (size_t i = 0; i < latest_first->len; i++) {
        const struct chunk_ref *ref = &g_array_index(latest_first, struct chunk_ref, i);
        if (ref->end_ns < latest->cutoff_ns)
            return;
        g_array_append_vals(g_array_set_size(single_chunk, 0), ref, 1);
        for_each_event(scope, single_chunk, record_time, latest);
        trim_times(latest);
    }
}

struct listing {
    event_visitor *visit;
    void *data;
    uint64_t skip_count;
};

static bool visit_unless_skipped(struct timeline_cursor *timeline_cursor, const struct site *site,
                                 void *data)
{
    struct listing *listing = data;
    if (!listing->skip_count)
        return listing->visit(timeline_cursor, site, listing->data);
    listing->skip_count--;
    return true;
}

void for_each_final_event(struct scope scope, const GArray *refs, uint64_t limit,
                          event_visitor *visit, void *data)
{
    uint64_t events = 0;
    for (size_t i = 0; i < refs->len; i++)
        events += g_array_index(refs, struct chunk_ref, i).events;
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct latest latest = {times, .limit = limit};
    if (limit && events > limit)
        find_cutoff(scope, refs, &latest);

    struct selection end = *scope.selection;
    end.window.from_ns = MAX(end.window.from_ns, latest.cutoff_ns);
    g_autoptr(GArray) needed = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    for (size_t i = 0; i < refs->len; i++)
        if (g_array_index(refs, struct chunk_ref, i).end_ns >= latest.cutoff_ns)
            g_array_append_val(needed, g_array_index(refs, struct chunk_ref, i));
    scope.selection = &end;
    for_each_event(scope, needed, visit_unless_skipped,
                   &(struct listing){visit, data, latest.ties});
}

/* The calls that are open just before the step, outermost first. */
static void copy_stack(GArray *stack, const struct chunk_iterator *iterator,
                       const struct step *step)
{
    g_array_append_vals(g_array_set_size(stack, 0), iterator->root + 1,
                        chunk_iterator_get_depth(iterator, step) - op_is_push(step->kind));
}

GArray *find_final_stack(const struct chunk *chunk, uint64_t to_ns)
{
    GArray *stack = g_array_new(FALSE, FALSE, sizeof(struct iterator_frame));
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        bool ending =
            step.kind == OP_END || step.kind == OP_TRUNCATED || step.kind == OP_OPEN_AT_END;
        if (!ending && !op_is_clock(step.kind) && stack->len)
            g_array_set_size(stack, 0);
        if ((ending || step.time_ns >= to_ns) && !stack->len)
            copy_stack(stack, &iterator, &step);
        if (step.time_ns >= to_ns)
            break;
    }
    chunk_iterator_end(&iterator);
    return stack;
}
