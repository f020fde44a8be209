#include "schema/reader/trace.h"

#include "common/command_line.h"
#include "schema/store/compaction.h"

#include <inttypes.h>

static char *copy_column_text(sqlite3_stmt *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

static void free_thread(void *data)
{
    struct thread *thread = data;
    g_free(thread->name);
    g_free(thread);
}

static void free_process(void *data)
{
    struct process *process = data;
    g_free(process->command);
    g_free(process->secret_command);
    g_free(process);
}

static void free_run(void *data)
{
    struct run *run = data;
    g_hash_table_unref(run->threads);
    g_hash_table_unref(run->processes);
    g_free(run->label);
    g_free(run->command);
    g_free(run->launched_path);
    g_free(run->host);
    g_free(run);
}

static enum process_state get_effective_state(struct store *store, int64_t state, int64_t collector)
{
    bool is_abandoned = state == PROCESS_RUNNING && !store_collector_is_alive(store, collector);
    return is_abandoned || (uint64_t)state >= PROCESS_STATE_COUNT ? PROCESS_UNKNOWN : state;
}

static void read_totals(struct run *run)
{
    /* A run has the state of highest priority among its processes. */
    static const int priorities[PROCESS_STATE_COUNT] = {
        [PROCESS_ABRUPT] = 1, [PROCESS_SURVIVED] = 2, [PROCESS_UNKNOWN] = 3, [PROCESS_RUNNING] = 4};
    run->state = PROCESS_EXITED;
    run->process_count = run->events = run->lost = 0;
    run->last_ns =
        store_run(run->store, "SELECT max(end_ns) FROM summaries WHERE run = ? AND process IS NULL",
                  "i", run->row);
    run->last_ns = MAX(run->last_ns, run->started_ns);
    sqlite3_stmt *group = store_query(run->store,
                                      "SELECT state, collector, count(*), sum(events), sum(lost),"
                                      " max(ended_ns) FROM processes WHERE run = ? GROUP BY 1, 2",
                                      "i", run->row);
    while (store_next_row(run->store, group)) {
        enum process_state state = get_effective_state(run->store, sqlite3_column_int64(group, 0),
                                                       sqlite3_column_int64(group, 1));
        if (priorities[state] > priorities[run->state])
            run->state = state;
        run->process_count += sqlite3_column_int64(group, 2);
        run->events += sqlite3_column_int64(group, 3);
        run->lost += sqlite3_column_int64(group, 4);
        run->last_ns = MAX(run->last_ns, (uint64_t)sqlite3_column_int64(group, 5));
    }
    /* A command such as a script goes on between its traced processes. */
    sqlite3_stmt *run_row = store_query(
        run->store, "SELECT coalesce(exit_status, -1), collector FROM runs WHERE id = ?", "i",
        run->row);
    while (store_next_row(run->store, run_row)) {
        int64_t collector = sqlite3_column_int64(run_row, 1);
        run->exit_status = sqlite3_column_int(run_row, 0);
        if (run->exit_status < 0 && collector && store_collector_is_alive(run->store, collector))
            run->state = PROCESS_RUNNING;
    }
    /* The status of the command overrules the states of its processes. */
    if (run->state == PROCESS_ABRUPT && run->exit_status >= 0 && run->exit_status <= 128)
        run->state = PROCESS_EXITED;
}

struct id_offsets {
    int64_t run, process, thread;
};

static void read_runs(struct trace *trace, struct store *store, struct id_offsets offsets,
                      GHashTable *uuids)
{
    sqlite3_stmt *row = store_query(store,
                                    "SELECT id, label, command, host, started_ns,"
                                    " coalesce(exit_status, -1), keep, hex(uuid) FROM runs",
                                    "");
    while (store_next_row(store, row)) {
        if (!g_hash_table_add(uuids, copy_column_text(row, 7))) {
            trace_add_note(trace,
                           "%s: runs that an earlier store also holds are read from there only",
                           store->path);
            continue;
        }
        struct run *run = g_new(struct run, 1);
        *run = (struct run){
            .id = offsets.run + sqlite3_column_int64(row, 0),
            .row = sqlite3_column_int64(row, 0),
            .store = store,
            .label = copy_column_text(row, 1),
            .command = copy_column_text(row, 2),
            .host = copy_column_text(row, 3),
            .started_ns = sqlite3_column_int64(row, 4),
            .exit_status = sqlite3_column_int(row, 5),
            .keep = sqlite3_column_int(row, 6),
            .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
            .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
            .process_offset = offsets.process,
            .thread_offset = offsets.thread,
        };
        read_totals(run);
        g_ptr_array_add(trace->runs, run);
    }
}

static int64_t get_last_id(struct store *store, const char *table)
{
    return store_run(store, "SELECT seq FROM sqlite_sequence WHERE name = ?", "t", table);
}

static int compare_start_times(const void *left, const void *right)
{
    const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
    return (a->started_ns > b->started_ns) - (a->started_ns < b->started_ns);
}

struct trace *trace_open(const char *const *paths, GError **error)
{
    g_autoptr(Trace) trace = g_new0(struct trace, 1);
    trace->stores = g_ptr_array_new_with_free_func((GDestroyNotify)store_close);
    trace->runs = g_ptr_array_new_with_free_func(free_run);
    trace->notes = g_ptr_array_new_with_free_func(g_free);
    trace->damaged_chunks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_rec_mutex_init(&trace->lock);
    g_autoptr(GHashTable) uuids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct id_offsets offsets = {};
    for (; *paths; paths++) {
        struct store *store = store_open(*paths, STORE_READ, error);
        if (!store)
            return NULL;
        g_ptr_array_add(trace->stores, store);
        read_runs(trace, store, offsets, uuids);
        offsets.run += get_last_id(store, "runs");
        offsets.process += get_last_id(store, "processes");
        offsets.thread += get_last_id(store, "threads");
    }
    trace->last_run_id = offsets.run;
    g_ptr_array_sort(trace->runs, compare_start_times);
    return trace_check(trace, error) ? g_steal_pointer(&trace) : NULL;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    g_ptr_array_unref(trace->runs);
    g_ptr_array_unref(trace->stores);
    g_ptr_array_unref(trace->notes);
    g_hash_table_unref(trace->damaged_chunks);
    g_clear_pointer(&trace->excluded_functions, g_hash_table_unref);
    g_rec_mutex_clear(&trace->lock);
    g_free(trace);
}

bool trace_check(struct trace *trace, GError **error)
{
    for (size_t i = 0; i < trace->stores->len; i++)
        if (!store_check(trace->stores->pdata[i], error))
            return false;
    return true;
}

void trace_add_note(struct trace *trace, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_rec_mutex_lock(&trace->lock);
    if (!g_ptr_array_find_with_equal_func(trace->notes, note, g_str_equal, NULL))
        g_ptr_array_add(trace->notes, g_steal_pointer(&note));
    g_rec_mutex_unlock(&trace->lock);
}

/* 0 unless `text` is a positive number. */
static int64_t parse_run_id(const char *text)
{
    int64_t id = 0;
    g_ascii_string_to_signed(text, 10, 1, INT64_MAX, &id, NULL);
    return id;
}

struct run *trace_find_run(struct trace *trace, const char *name, GError **error)
{
    static const char id_prefix[] = "id:", label_prefix[] = "label:";
    const char *path = ((struct store *)trace->stores->pdata[0])->path;
    int64_t prefixed_id =
        g_str_has_prefix(name, id_prefix) ? parse_run_id(name + strlen(id_prefix)) : 0;
    int64_t id = prefixed_id ? prefixed_id : parse_run_id(name);
    const char *label = g_str_has_prefix(name, label_prefix) ? name + strlen(label_prefix) : name;
    struct run *by_id = NULL, *by_label = NULL;
    for (size_t i = 0; i < trace->runs->len; i++) {
        struct run *run = trace->runs->pdata[i];
        if (run->id == id)
            by_id = run;
        if (!prefixed_id && !g_strcmp0(run->label, label))
            by_label = run;
    }
    /* The id of a deleted run counts too, or a repeated `delete` would take the labelled run. */
    if (by_label && by_label != by_id && id && id <= trace->last_run_id) {
        fail(error,
             "%s: '%s' is both a run number and the label of run %" PRId64 "; write id:%" PRId64
             " or label:%s",
             path, name, by_label->id, id, name);
        return NULL;
    }
    if (!by_id && !by_label)
        fail(error, "%s: no run has the number or label '%s'; 'instr-query runs' lists them", path,
             name);
    return by_id ? by_id : by_label;
}

/* The name of the first thread of the process in row `process_row`, or null. */
static char *read_comm(const struct run *run, int64_t process_row)
{
    sqlite3_stmt *row = store_query(
        run->store, "SELECT name FROM threads WHERE process = ? ORDER BY serial", "i", process_row);
    char *name = store_next_row(run->store, row) ? copy_column_text(row, 0) : NULL;
    sqlite3_reset(row);
    return name;
}

/* Replaces `*command`, that of the process in row `process_row`, with a command line of one word.
 */
static void remove_arguments(const struct run *run, int64_t process_row, char **command)
{
    if (!*command || g_str_equal(*command, MERGED_PROCESSES_COMMAND))
        return;
    g_autofree char *argv0 = command_line_get_argv0(*command);
    g_autofree char *program =
        g_strcmp0(argv0, run->launched_path) ? extract_program_name(argv0, NULL) : g_strdup(argv0);
    if (!g_str_equal(program, argv0)) {
        g_autofree char *comm = read_comm(run, process_row);
        g_free(program);
        program = extract_program_name(argv0, comm);
    }
    if (g_str_equal(program, *command))
        return;
    g_free(*command);
    *command = strpbrk(program, " \t\n'\"\\#") ? g_shell_quote(program) : g_strdup(program);
}

void trace_hide_arguments(struct trace *trace)
{
    for (size_t i = 0; i < trace->runs->len; i++) {
        struct run *run = trace->runs->pdata[i];
        run->hides_arguments = true;
        /* The command of any other run is that of its first process. */
        if (run->command &&
            (run->exit_status >= 0 ||
             store_run(run->store, "SELECT collector FROM runs WHERE id = ?", "i", run->row)))
            run->launched_path = command_line_get_argv0(run->command);
        remove_arguments(
            run,
            store_run(run->store, "SELECT min(id) FROM processes WHERE run = ?", "i", run->row),
            &run->command);
    }
}

/* Renames the threads that are named after the title of a process, which may hold arguments. Any
 * process of the run counts: a parent's title is recorded only by the children that it forks. */
static void remove_titles_from_threads(struct run *run)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, run->processes);
    for (struct process *process; g_hash_table_iter_next(&iterator, NULL, (void **)&process);) {
        if (!process->command)
            continue;
        g_autofree char *argv0 = command_line_get_argv0(process->secret_command);
        char *comm = get_title_comm(argv0);
        if (comm)
            g_hash_table_insert(owners, comm, process);
    }
    g_hash_table_iter_init(&iterator, run->threads);
    for (struct thread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        const struct process *owner =
            thread->name ? g_hash_table_lookup(owners, thread->name) : NULL;
        if (owner) {
            g_free(thread->name);
            thread->name = command_line_get_argv0(owner->command);
        }
    }
}

/* Returns the entry of `table` for `row`; a new one is `size` zero bytes. */
static void *get_or_create_entry(GHashTable *table, int64_t row, size_t size)
{
    void *entry = g_hash_table_lookup(table, (void *)row);
    if (!entry)
        g_hash_table_insert(table, (void *)row, entry = g_malloc0(size));
    return entry;
}

static void read_processes(struct run *run)
{
    sqlite3_stmt *row = store_query(run->store,
                                    "SELECT id, pid, command, started_ns, ended_ns, events, lost,"
                                    " state, collector, sample FROM processes WHERE run = ?",
                                    "i", run->row);
    while (store_next_row(run->store, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct process *process = get_or_create_entry(run->processes, id, sizeof *process);
        g_free(process->command);
        g_free(process->secret_command);
        *process = (struct process){
            .id = run->process_offset + id,
            .row = id,
            .run = run,
            .pid = sqlite3_column_int64(row, 1),
            .command = copy_column_text(row, 2),
            .secret_command = copy_column_text(row, 2),
            .started_ns = sqlite3_column_int64(row, 3),
            .ended_ns = sqlite3_column_int64(row, 4),
            .events = sqlite3_column_int64(row, 5),
            .lost = sqlite3_column_int64(row, 6),
            .sample = sqlite3_column_int64(row, 9),
            .state = get_effective_state(run->store, sqlite3_column_int64(row, 7),
                                         sqlite3_column_int64(row, 8)),
        };
        if (run->hides_arguments)
            remove_arguments(run, id, &process->command);
    }
}

static void read_threads(struct run *run)
{
    sqlite3_stmt *row = store_query(
        run->store,
        "SELECT t.id, process, tid, name, stack_top, t.started_ns, t.ended_ns, chunks, t.events,"
        " t.lost FROM processes p JOIN threads t ON process = p.id WHERE run = ?",
        "i", run->row);
    while (store_next_row(run->store, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct process *process =
            g_hash_table_lookup(run->processes, (void *)sqlite3_column_int64(row, 1));
        if (!process)
            continue; /* it began after the processes were read */
        struct thread *thread = get_or_create_entry(run->threads, id, sizeof *thread);
        g_free(thread->name);
        *thread = (struct thread){
            .id = run->thread_offset + id,
            .row = id,
            .process = process,
            .tid = sqlite3_column_int64(row, 2),
            .name = copy_column_text(row, 3),
            .stack_top = sqlite3_column_int64(row, 4),
            .started_ns = sqlite3_column_int64(row, 5),
            .ended_ns = sqlite3_column_int64(row, 6),
            .chunks = sqlite3_column_int64(row, 7),
            .events = sqlite3_column_int64(row, 8),
            .lost = sqlite3_column_int64(row, 9),
        };
    }
}

void run_load(struct run *run)
{
    read_totals(run);
    read_processes(run);
    read_threads(run);
    if (run->hides_arguments)
        remove_titles_from_threads(run);
}
