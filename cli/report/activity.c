/* Each thread's events over time, as an Activity (page/types.d.ts). */
#include "cli/output/quoting.h"
#include "cli/report/sections.h"
#include "schema/format/chunk_folding.h"
#include "schema/reader/scan.h"

#include <inttypes.h>

enum { BIN_COUNT = 240, MAX_THREAD_ROWS = 64 };

struct thread_row {
    const struct thread *thread;
    _Atomic uint64_t events[BIN_COUNT];
    bool gaps[BIN_COUNT];
};

struct activity {
    const struct selection *selection;
    struct window span;
    uint64_t bin_ns;
    GHashTable *rows; /* by thread */
};

static size_t get_bin_index(const struct activity *activity, uint64_t time_ns)
{
    return MIN((MAX(time_ns, activity->span.from_ns) - activity->span.from_ns) / activity->bin_ns,
               BIN_COUNT - 1);
}

static bool count_events(void *state, const struct chunk_ref *ref, const struct chunk *chunk)
{
    const struct activity *activity = state;
    const struct selection *selection = activity->selection;
    struct thread_row *thread_row = g_hash_table_lookup(activity->rows, ref->thread);
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    uint64_t count = 0, bin_end_ns = 0;
    size_t bin = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (G_UNLIKELY(step.time_ns >= bin_end_ns)) {
            thread_row->events[bin] += count;
            count = 0;
            bin = get_bin_index(activity, step.time_ns);
            bin_end_ns = activity->span.from_ns + (bin + 1) * activity->bin_ns;
        }
        count += op_is_event(step.kind) && window_contains_time(selection->window, step.time_ns) &&
                 selection_has_function(selection, step.kind == OP_EVENT
                                                       ? chunk_get_event_function(chunk, step.op)
                                                       : keys[step.function]);
    }
    thread_row->events[bin] += count;
    return chunk_iterator_end(&iterator);
}

/* A chunk that lies in one bin need not be read. */
static void count_chunks(struct activity *activity)
{
    const struct selection *selection = activity->selection;
    g_autoptr(GArray) refs = require_chunks(selection);
    g_autoptr(GArray) straddling = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    for (size_t i = 0; i < refs->len; i++) {
        const struct chunk_ref *ref = &g_array_index(refs, struct chunk_ref, i);
        struct thread_row *thread_row = g_hash_table_lookup(activity->rows, ref->thread);
        size_t bin = get_bin_index(activity, ref->start_ns);
        if (!thread_row)
            continue;
        if (bin == get_bin_index(activity, ref->end_ns) && !selection->functions &&
            !selection->trace->excluded_functions &&
            window_contains_time(selection->window, ref->start_ns) &&
            window_contains_time(selection->window, ref->end_ns))
            thread_row->events[bin] += ref->events;
        else
            g_array_append_vals(straddling, ref, 1);
    }
    scan_chunks(selection, straddling, &(struct visitor){.visit = count_events}, activity);
}

static void mark_gaps(const struct activity *activity, const GArray *gaps,
                      struct thread_row *thread_row)
{
    for (size_t i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        if (gap->thread ? gap->thread != thread_row->thread
                        : gap->process != thread_row->thread->process)
            continue;
        for (size_t bin = get_bin_index(activity, gap->start_ns);
             bin <= get_bin_index(activity, gap->end_ns);)
            thread_row->gaps[bin++] = true;
    }
}

static void append_thread_row(GString *out, const struct thread_row *thread_row)
{
    g_autoptr(GString) name = g_string_new(NULL);
    append_printable(name, thread_row->thread->name);
    append_json_string(g_string_append(out, "{\"name\":"), name->str);
    g_string_append_printf(out, ",\"thread\":%" PRId64 ",\"pid\":%" PRId64 ",\"events\":",
                           thread_row->thread->id, thread_row->thread->process->pid);
    for (size_t i = 0; i < BIN_COUNT; i++)
        g_string_append_printf(out, "%c%" PRIu64, i ? ',' : '[', (uint64_t)thread_row->events[i]);
    g_string_append(out, "],\"gaps\":");
    for (size_t i = 0; i < BIN_COUNT; i++)
        g_string_append_printf(out, "%c%d", i ? ',' : '[', thread_row->gaps[i]);
    g_string_append(out, "]}");
}

static int compare_event_counts_descending(const void *left, const void *right)
{
    const struct thread *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->events < b->events) - (a->events > b->events);
}

bool append_activity(GString *out, struct query *query, GError **)
{
    const struct selection *selection = query->selection;
    g_autoptr(GHashTable) rows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) sorted_threads = g_ptr_array_copy(selection->threads, NULL, NULL);
    g_ptr_array_sort(sorted_threads, compare_event_counts_descending);
    for (size_t i = 0; i < MIN(sorted_threads->len, MAX_THREAD_ROWS); i++) {
        struct thread_row *thread_row = g_new0(struct thread_row, 1);
        thread_row->thread = sorted_threads->pdata[i];
        g_hash_table_insert(rows, sorted_threads->pdata[i], thread_row);
    }
    struct activity activity = {selection, selection_get_span(selection), .rows = rows};
    activity.bin_ns = (activity.span.to_ns - activity.span.from_ns) / BIN_COUNT + 1;
    count_chunks(&activity);
    g_autoptr(GArray) gaps = selection_list_gaps(selection);
    g_string_append_printf(
        out, "{\"start\":%" PRIu64 ",\"step\":%" PRIu64 ",\"omittedCount\":%u,\"threads\":[",
        activity.span.from_ns - query->origin_ns, activity.bin_ns,
        sorted_threads->len - g_hash_table_size(rows));
    for (size_t i = 0, shown = 0; i < selection->threads->len; i++) {
        struct thread_row *thread_row = g_hash_table_lookup(rows, selection->threads->pdata[i]);
        if (!thread_row)
            continue;
        mark_gaps(&activity, gaps, thread_row);
        append_thread_row(g_string_append(out, shown++ ? "," : ""), thread_row);
    }
    g_string_append(out, "]}");
    return true;
}
