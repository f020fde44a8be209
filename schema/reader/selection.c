#include "schema/reader/selection.h"

struct selection *selection_new(struct trace *trace)
{
    struct selection *selection = g_new(struct selection, 1);
    *selection = (struct selection){
        .trace = trace,
        .runs = g_ptr_array_new(),
        .processes = g_ptr_array_new(),
        .threads = g_ptr_array_new(),
        .members = g_hash_table_new(NULL, NULL),
        .all_processes = true,
        .all_threads = true,
        .window = WINDOW_ALL,
    };
    return selection;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    g_ptr_array_unref(selection->runs);
    g_ptr_array_unref(selection->processes);
    g_ptr_array_unref(selection->threads);
    g_hash_table_unref(selection->members);
    g_free(selection);
}

static int compare_row_ids(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static void add_members(struct selection *selection, GPtrArray *list, GHashTable *rows)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(rows), compare_row_ids);
    for (GList *row = sorted; row; row = row->next) {
        void *member = g_hash_table_lookup(rows, row->data);
        g_ptr_array_add(list, member);
        g_hash_table_add(selection->members, member);
    }
}

void selection_add_run(struct selection *selection, struct run *run)
{
    if (g_ptr_array_find(selection->runs, run, NULL))
        return;
    run_load(run);
    g_ptr_array_add(selection->runs, run);
    add_members(selection, selection->processes, run->processes);
    add_members(selection, selection->threads, run->threads);
}

/* Removes from `list` the entries that are not in selection->members. Returns true if there were
 * none. */
static bool drop_former_members(struct selection *selection, GPtrArray *list)
{
    size_t kept_count = 0, old_count = list->len;
    for (size_t i = 0; i < old_count; i++)
        if (g_hash_table_contains(selection->members, list->pdata[i]))
            list->pdata[kept_count++] = list->pdata[i];
    g_ptr_array_set_size(list, kept_count);
    return kept_count == old_count;
}

void selection_keep_processes(struct selection *selection, GHashTable *processes)
{
    for (size_t i = 0; i < selection->processes->len; i++)
        if (!g_hash_table_contains(processes, selection->processes->pdata[i]))
            g_hash_table_remove(selection->members, selection->processes->pdata[i]);
    for (size_t i = 0; i < selection->threads->len; i++) {
        struct thread *thread = selection->threads->pdata[i];
        if (!g_hash_table_contains(selection->members, thread->process))
            g_hash_table_remove(selection->members, thread);
    }
    selection->all_processes &= drop_former_members(selection, selection->processes);
    drop_former_members(selection, selection->threads);
}

void selection_keep_threads(struct selection *selection, GHashTable *threads)
{
    g_autoptr(GHashTable) processes_to_keep = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->threads->len; i++) {
        struct thread *thread = selection->threads->pdata[i];
        if (g_hash_table_contains(threads, thread))
            g_hash_table_add(processes_to_keep, thread->process);
        else
            g_hash_table_remove(selection->members, thread);
    }
    /* Even if every listed thread stays, the threads that retention has merged are no longer
     * selected. */
    selection->all_threads = false;
    selection_keep_processes(selection, processes_to_keep);
}

struct thread *selection_find_thread(const struct selection *selection, const struct run *run,
                                     int64_t row)
{
    struct thread *thread = g_hash_table_lookup(run->threads, (void *)row);
    return g_hash_table_contains(selection->members, thread) ? thread : NULL;
}

struct window selection_get_span(const struct selection *selection)
{
    struct window span = {0, 0};
    for (size_t i = 0; i < selection->runs->len; i++) {
        const struct run *run = selection->runs->pdata[i];
        span.from_ns = i ? MIN(span.from_ns, run->started_ns) : run->started_ns;
        span.to_ns = MAX(span.to_ns, run->last_ns);
    }
    span.from_ns = MAX(span.from_ns, selection->window.from_ns);
    span.to_ns = MAX(span.from_ns, MIN(span.to_ns, selection->window.to_ns));
    return span;
}

static int compare_start_times(const void *left, const void *right)
{
    const struct gap *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

GArray *selection_list_gaps(const struct selection *selection)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(struct gap));
    for (size_t i = 0; i < selection->processes->len; i++) {
        struct process *process = selection->processes->pdata[i];
        struct store *store = process->run->store;
        sqlite3_stmt *row =
            store_query(store,
                        "SELECT thread, start_ns, end_ns, events, reason FROM gaps"
                        " WHERE process = ? AND end_ns >= ? AND start_ns < ?",
                        "iii", process->row, selection->window.from_ns, selection->window.to_ns);
        while (store_next_row(store, row)) {
            int64_t thread = sqlite3_column_int64(row, 0);
            struct gap gap = {
                .process = process,
                .thread = selection_find_thread(selection, process->run, thread),
                .start_ns = sqlite3_column_int64(row, 1),
                .end_ns = sqlite3_column_int64(row, 2),
                .events = sqlite3_column_int64(row, 3),
                .reason = sqlite3_column_int64(row, 4),
            };
            if (gap.thread || !thread)
                g_array_append_val(gaps, gap);
        }
    }
    g_array_sort(gaps, compare_start_times);
    return gaps;
}
