/* runs, processes, threads and gaps: the metadata of a recording. */
#include "cli/sql/table.h"
#include "schema/reader/scan.h"

static const struct sql_column run_columns[] = {
    {"run", CELL_ID, 0},     {"label", CELL_TEXT, 0},      {"command", CELL_TEXT, 0},
    {"host", CELL_TEXT, 0},  {"started_ns", CELL_TIME, 0}, {"last_ns", CELL_TIME, 0},
    {"state", CELL_TEXT, 0}, {"exit_status", CELL_ID, 0},  {"events", CELL_COUNT, 0},
    {"lost", CELL_COUNT, 0}, {"estimated", CELL_FLAG, 0},  {},
};

static bool has_sampled_process(const struct run *run)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, run->processes);
    for (struct process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);)
        if (process->sample > 1)
            return true;
    return false;
}

static void fill_runs(const struct sql_scope *scope, sqlite3_stmt *insert)
{
    for (size_t i = 0; i < scope->selection->runs->len; i++) {
        const struct run *run = scope->selection->runs->pdata[i];
        sql_insert_row(insert, run_columns,
                       (struct cell[]){
                           make_number_cell(run->id),
                           make_text_cell(run->label),
                           make_text_cell(run->command),
                           make_text_cell(run->host),
                           make_number_cell(run->started_ns),
                           make_number_cell(run->last_ns),
                           make_text_cell(get_process_state_name(run->state)),
                           make_optional_cell(run->exit_status >= 0, run->exit_status),
                           make_number_cell(run->events),
                           make_number_cell(run->lost),
                           make_number_cell(has_sampled_process(run)),
                       });
    }
}

const struct sql_table runs_table = {
    .name = "runs",
    .summary = "The selected runs",
    .columns = run_columns,
    .fill = fill_runs,
    .keyed = true,
};

static const struct sql_column process_columns[] = {
    {"process", CELL_ID, 0},     {"run", CELL_ID, ROLE_RUN},   {"pid", CELL_ID, 0},
    {"command", CELL_TEXT, 0},   {"started_ns", CELL_TIME, 0}, {"ended_ns", CELL_TIME, 0},
    {"state", CELL_TEXT, 0},     {"events", CELL_COUNT, 0},    {"lost", CELL_COUNT, 0},
    {"unstored", CELL_COUNT, 0}, {"estimated", CELL_FLAG, 0},  {},
};

/* The events that are in summaries only. */
static uint64_t count_unstored(const struct selection *selection, struct process *process)
{
    g_autoptr(GPtrArray) only = g_ptr_array_new();
    g_ptr_array_add(only, process);
    struct selection part = *selection;
    part.processes = only;
    return find_unstored(&part, false).events;
}

static void fill_processes(const struct sql_scope *scope, sqlite3_stmt *insert)
{
    for (size_t i = 0; i < scope->selection->processes->len; i++) {
        struct process *process = scope->selection->processes->pdata[i];
        sql_insert_row(insert, process_columns,
                       (struct cell[]){
                           make_number_cell(process->id),
                           make_number_cell(process->run->id),
                           make_number_cell(process->pid),
                           make_text_cell(process->command),
                           make_number_cell(process->started_ns),
                           make_nonzero_cell(process->ended_ns),
                           make_text_cell(get_process_state_name(process->state)),
                           make_number_cell(process->events),
                           make_number_cell(process->lost),
                           make_number_cell(count_unstored(scope->selection, process)),
                           make_number_cell(process->sample > 1),
                       });
    }
}

const struct sql_table processes_table = {
    .name = "processes",
    .summary = "Their processes; fork and exec each start one",
    .columns = process_columns,
    .fill = fill_processes,
    .keyed = true,
};

static const struct sql_column thread_columns[] = {
    {"thread", CELL_ID, 0},       {"process", CELL_ID, ROLE_PROCESS},
    {"run", CELL_ID, ROLE_RUN},   {"pid", CELL_ID, 0},
    {"tid", CELL_ID, 0},          {"name", CELL_TEXT, 0},
    {"started_ns", CELL_TIME, 0}, {"ended_ns", CELL_TIME, 0},
    {"events", CELL_COUNT, 0},    {"lost", CELL_COUNT, 0},
    {"estimated", CELL_FLAG, 0},  {},
};

static void fill_threads(const struct sql_scope *scope, sqlite3_stmt *insert)
{
    for (size_t i = 0; i < scope->selection->threads->len; i++) {
        const struct thread *thread = scope->selection->threads->pdata[i];
        sql_insert_row(insert, thread_columns,
                       (struct cell[]){
                           make_number_cell(thread->id),
                           make_number_cell(thread->process->id),
                           make_number_cell(thread->process->run->id),
                           make_number_cell(thread->process->pid),
                           make_number_cell(thread->tid),
                           make_text_cell(thread->name),
                           make_number_cell(thread->started_ns),
                           make_nonzero_cell(thread->ended_ns),
                           make_number_cell(thread->events),
                           make_number_cell(thread->lost),
                           make_number_cell(thread->process->sample > 1),
                       });
    }
}

const struct sql_table threads_table = {
    .name = "threads",
    .summary = "Their threads",
    .columns = thread_columns,
    .fill = fill_threads,
    .keyed = true,
};

static const struct sql_column gap_columns[] = {
    SQL_THREAD_COLUMNS,        {"start_ns", CELL_TIME, 0}, {"end_ns", CELL_TIME, 0},
    {"events", CELL_COUNT, 0}, {"reason", CELL_TEXT, 0},   {},
};

static void fill_gaps(const struct sql_scope *scope, sqlite3_stmt *insert)
{
    g_autoptr(GArray) gaps = selection_list_gaps(scope->selection);
    for (size_t i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        sql_insert_row(insert, gap_columns,
                       (struct cell[]){
                           make_number_cell(gap->process->run->id),
                           make_number_cell(gap->process->id),
                           make_nonzero_cell(gap->thread ? gap->thread->id : 0),
                           make_number_cell(gap->start_ns),
                           make_number_cell(gap->end_ns),
                           make_number_cell(gap->events),
                           make_text_cell(get_gap_reason_name(gap->reason)),
                       });
    }
}

const struct sql_table gaps_table = {
    .name = "gaps",
    .summary = "Intervals in which events were lost or recording was paused",
    .columns = gap_columns,
    .fill = fill_gaps,
};
