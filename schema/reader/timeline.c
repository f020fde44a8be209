#include "schema/reader/timeline.h"

struct timeline {
    const struct selection *selection;
    const GArray *refs;
    bool reads_values, yields_only_selected_sites;
    size_t opened_count;             /* the number of `refs` that have been opened */
    struct timeline_cursor *current; /* the cursor last returned */
    GTree *waiting;                  /* the other cursors, each at its next step */
    uint64_t safe_until_ns; /* no other cursor or unopened chunk has a step before this time */
};

static int compare_step_times(const void *left, const void *right)
{
    const struct timeline_cursor *a = left, *b = right;
    if (a->step.time_ns != b->step.time_ns)
        return a->step.time_ns < b->step.time_ns ? -1 : 1;
    return (a->ref > b->ref) - (a->ref < b->ref);
}

struct timeline *timeline_new(const struct selection *selection, const GArray *refs,
                              bool reads_values)
{
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){.selection = selection,
                                  .refs = refs,
                                  .reads_values = reads_values,
                                  .waiting = g_tree_new(compare_step_times)};
    return timeline;
}

void timeline_keep_sites_of_functions(struct timeline *timeline)
{
    timeline->yields_only_selected_sites = true;
}

static void close_cursor(struct timeline *timeline, struct timeline_cursor *timeline_cursor)
{
    if (!chunk_iterator_end(&timeline_cursor->iterator))
        report_damaged_chunk(timeline->selection->trace, timeline_cursor->ref, COLUMN_MISMATCH);
    chunk_free(timeline_cursor->chunk);
    g_free(timeline_cursor->user);
    g_free(timeline_cursor);
}

/* Moves the cursor to its next step. At the end of the chunk, closes the cursor and returns false.
 */
static bool advance_cursor(struct timeline *timeline, struct timeline_cursor *timeline_cursor)
{
    const struct step *step = &timeline_cursor->step;
    const uint64_t *keys = (const uint64_t *)timeline_cursor->chunk->functions->data;
    while (chunk_iterator_next(&timeline_cursor->iterator, &timeline_cursor->step))
        if (!timeline->yields_only_selected_sites ||
            (step->kind == OP_EVENT &&
             selection_has_function(timeline->selection, keys[step->function])))
            return true;
    close_cursor(timeline, timeline_cursor);
    return false;
}

static struct timeline_cursor *get_first_waiting(const struct timeline *timeline)
{
    GTreeNode *first = g_tree_node_first(timeline->waiting);
    return first ? g_tree_node_key(first) : NULL;
}

static uint64_t get_next_waiting_time(const struct timeline *timeline)
{
    const struct timeline_cursor *first = get_first_waiting(timeline);
    return first ? first->step.time_ns : UINT64_MAX;
}

static uint64_t get_next_unopened_time(const struct timeline *timeline)
{
    return timeline->opened_count < timeline->refs->len
               ? g_array_index(timeline->refs, struct chunk_ref, timeline->opened_count).start_ns
               : UINT64_MAX;
}

static void open_next_chunk(struct timeline *timeline)
{
    report_progress(timeline->selection->trace, timeline->opened_count, timeline->refs->len);
    const struct chunk_ref *ref =
        &g_array_index(timeline->refs, struct chunk_ref, timeline->opened_count++);
    struct chunk *chunk = load_chunk(timeline->selection, ref);
    if (!chunk)
        return;
    struct timeline_cursor *timeline_cursor = g_new(struct timeline_cursor, 1);
    *timeline_cursor = (struct timeline_cursor){
        .ref = ref,
        .chunk = chunk,
        .iterator =
            chunk_iterator_begin(chunk, timeline->selection->window, timeline->reads_values),
    };
    if (advance_cursor(timeline, timeline_cursor))
        g_tree_insert(timeline->waiting, timeline_cursor, NULL);
}

/* Returns the cursor with the earliest step. `timeline_cursor` is the cursor last returned, at its
 * next step, or null if it has been closed. */
static inline struct timeline_cursor *choose_next_cursor(struct timeline *timeline,
                                                         struct timeline_cursor *timeline_cursor)
{
    if (timeline_cursor) {
        if (G_LIKELY(timeline_cursor->step.time_ns < timeline->safe_until_ns))
            return timeline_cursor;
        g_tree_insert(timeline->waiting, timeline_cursor, NULL);
    }
    while (get_next_unopened_time(timeline) < get_next_waiting_time(timeline))
        open_next_chunk(timeline);
    if ((timeline->current = get_first_waiting(timeline)))
        g_tree_remove(timeline->waiting, timeline->current);
    timeline->safe_until_ns =
        MIN(get_next_waiting_time(timeline), get_next_unopened_time(timeline));
    return timeline->current;
}

struct timeline_cursor *timeline_next(struct timeline *timeline)
{
    struct timeline_cursor *timeline_cursor = timeline->current;
    return choose_next_cursor(timeline, timeline_cursor && advance_cursor(timeline, timeline_cursor)
                                            ? timeline_cursor
                                            : NULL);
}

uint64_t timeline_get_time_bound(const struct timeline *timeline)
{
    return timeline->safe_until_ns;
}

struct timeline_cursor *timeline_resume(struct timeline *timeline, bool has_step)
{
    if (!has_step && timeline->current)
        close_cursor(timeline, timeline->current);
    return choose_next_cursor(timeline, has_step ? timeline->current : NULL);
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    if (timeline->current)
        close_cursor(timeline, timeline->current);
    for (struct timeline_cursor *timeline_cursor;
         (timeline_cursor = get_first_waiting(timeline));) {
        g_tree_remove(timeline->waiting, timeline_cursor);
        close_cursor(timeline, timeline_cursor);
    }
    report_progress(timeline->selection->trace, 1, 1);
    g_tree_unref(timeline->waiting);
    g_free(timeline);
}
