#include "schema/analysis/locks/summarized_locks.h"

#include "schema/format/chunk_folding.h"
#include "schema/reader/summary_need.h"
#include "schema/store/interval_rows.h"

#include <inttypes.h>

/* Reads the summaries of one run, which come ordered by process and time. */
struct summary_reader {
    struct scope scope;
    struct run *run;
    struct stacks *stacks;
    summarized_lock_visitor *visit;
    void *data;
    struct widening widening;
    bool has_summaries;

    const struct process *process; /* null if it is not selected */
    GBytes *last_blob;             /* its latest summary that starts before the window's end */
    bool has_later_summary;
};

/* Returns the struct stack of each stack of `summary`. The caller frees the array. */
static const struct stack **intern_stacks(const struct summary_reader *reader,
                                          const struct lock_summary *summary)
{
    const struct stack **stacks = g_new0(const struct stack *, summary->frames->len);
    stacks[LOCK_STACK_EMPTY] = stacks_get_empty(reader->stacks);
    for (size_t i = LOCK_FIRST_FRAME; i < summary->frames->len; i++) {
        const struct lock_frame *frame = summary->frames->pdata[i];
        bool is_excluded = catalog_is_function_excluded(reader->scope.catalog, frame->function);
        stacks[i] = is_excluded && frame->caller != LOCK_STACK_EMPTY
                        ? stacks[frame->caller]
                        : stack_push_call(reader->stacks, stacks[frame->caller],
                                          is_excluded ? EXCLUDED_FUNCTION_KEY : frame->function);
    }
    return stacks;
}

static void visit_row(const struct summary_reader *reader, const struct lock_row *row,
                      const struct stack *const *stacks)
{
    struct summarized_lock_row resolved = {
        row, {reader->process, row->address, NULL}, stacks[row->waiter], stacks[row->holder]};
    reader->visit(&resolved, reader->data);
}

/* Returns null, with a note, if `data` is damaged. */
static struct lock_summary *decode_summary(const struct summary_reader *reader, GBytes *data)
{
    g_autoptr(LockSummary) summary = lock_summary_new();
    if (lock_summary_add_blob(summary, data))
        return g_steal_pointer(&summary);
    trace_add_note(reader->scope.selection->trace,
                   "%s: a lock summary of process %" PRId64 " is damaged: this answer lacks it",
                   reader->run->store->path, reader->process->id);
    return NULL;
}

static void visit_finished_rows(const struct summary_reader *reader, GBytes *data)
{
    g_autoptr(LockSummary) summary = decode_summary(reader, data);
    if (!summary)
        return;
    g_autofree const struct stack **stacks = intern_stacks(reader, summary);
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, summary->rows);
    for (void *row; g_hash_table_iter_next(&rows, &row, NULL);)
        visit_row(reader, row, stacks);
    if (summary->has_estimated_holders)
        trace_add_note(reader->scope.selection->trace,
                       "locks were taken too often to match each wait with its holders: the "
                       "division of the waits among holders is estimated from a sample");
}

/* Visits the waits and holds that are open at the end of reader->last_blob, clipped to the window,
 * and frees that blob. */
static void visit_open_rows(struct summary_reader *reader)
{
    g_autoptr(GBytes) data = g_steal_pointer(&reader->last_blob);
    g_autoptr(LockSummary) summary = data ? decode_summary(reader, data) : NULL;
    if (!summary)
        return;
    const struct process *process = reader->process;
    struct window window = reader->scope.selection->window;
    uint64_t end_ns = process->ended_ns ? process->ended_ns : process->run->last_ns;
    if (process->state == PROCESS_RUNNING)
        end_ns = MAX(end_ns, (uint64_t)g_get_real_time() * 1000);
    end_ns = MIN(end_ns, window.to_ns);
    g_autofree const struct stack **stacks = intern_stacks(reader, summary);
    for (size_t i = 0; i < summary->open_rows->len; i++) {
        struct lock_row row = g_array_index(summary->open_rows, struct lock_row, i);
        uint64_t start_ns = MAX(row.stats.max_at_ns, window.from_ns);
        if (start_ns >= end_ns)
            continue;
        row.stats = (struct interval_stats){end_ns - start_ns, 1, end_ns - start_ns, start_ns,
                                            !reader->has_later_summary};
        visit_row(reader, &row, stacks);
    }
}

static void read_summary(const struct interval_row *row, GBytes *data, void *context)
{
    struct summary_reader *reader = context;
    const struct selection *selection = reader->scope.selection;
    const struct process *process =
        g_hash_table_lookup(reader->run->processes, (void *)row->process);
    reader->has_summaries = true;
    if (process != reader->process) {
        visit_open_rows(reader);
        reader->process = g_hash_table_contains(selection->members, process) ? process : NULL;
    }
    reader->has_later_summary = (uint64_t)row->start_ns >= selection->window.to_ns;
    if (!reader->process || reader->has_later_summary)
        return;
    g_bytes_unref(reader->last_blob);
    reader->last_blob = g_bytes_ref(data);
    if (!window_overlaps_interval(selection->window, row->start_ns, row->end_ns))
        return;
    widening_add_interval(&reader->widening, selection->window, row->start_ns, row->end_ns);
    visit_finished_rows(reader, data);
}

static bool lacks_events(const struct selection *selection, struct run *run)
{
    g_autoptr(Selection) whole_run = selection_new(selection->trace);
    selection_add_run(whole_run, run);
    selection_keep_processes(whole_run, selection->members);
    whole_run->window = selection->window;
    return needs_interval_summaries(whole_run, INTERVAL_LOCK_WAITS);
}

bool visit_summarized_locks(struct scope scope, struct run *run, struct stacks *stacks,
                            summarized_lock_visitor *visit, void *data)
{
    if (!scope.selection->all_threads || scope.min_duration_ns ||
        !lacks_events(scope.selection, run))
        return false;
    struct summary_reader reader = {scope, run, stacks, .visit = visit, .data = data};
    interval_rows_visit(run->store, run->row, INTERVAL_LOCK_WAITS, read_summary, &reader);
    visit_open_rows(&reader);
    if (reader.has_summaries)
        trace_add_note(scope.selection->trace,
                       "some events are not stored, so this answer is from summaries, in which a "
                       "wait counts at its end, and a lock has no allocation site");
    report_widening(scope.selection, reader.widening);
    return reader.has_summaries;
}
