/* functions: the totals of each function in each run, from summaries. */
#include "cli/sql/table.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/reader/totals.h"

enum {
    RUN,
    FUNCTION,
    FILE_NAME,
    CALLS,
    TIMED_CALLS,
    COUNTED_CALLS,
    TOTAL,
    SELF,
    TIMES_ESTIMATED,
    LIBRARY,
    SELF_CPU,
    SELF_BLOCKED,
    SELF_RUNNABLE,
    SELF_PAGE_FAULTS,
    SELF_MAJOR_FAULTS,
    TOTAL_CPU,
    TOTAL_BLOCKED,
    TOTAL_RUNNABLE,
    TOTAL_PAGE_FAULTS,
    TOTAL_MAJOR_FAULTS,
    STATES_ESTIMATED,
};

static const struct sql_column columns[] = {
    [RUN] = {"run", CELL_ID, ROLE_RUN},
    [FUNCTION] = {"function", CELL_NAME, ROLE_FUNCTION},
    [FILE_NAME] = {"file", CELL_PATH, ROLE_NONE},
    [CALLS] = {"calls", CELL_COUNT, ROLE_NONE},
    [TIMED_CALLS] = {"timed_calls", CELL_COUNT, ROLE_NONE},
    [COUNTED_CALLS] = {"counted_calls", CELL_COUNT, ROLE_NONE},
    [TOTAL] = {"total_ns", CELL_DURATION, ROLE_NONE},
    [SELF] = {"self_ns", CELL_DURATION, ROLE_NONE},
    [TIMES_ESTIMATED] = {"times_estimated", CELL_FLAG, ROLE_NONE},
    [LIBRARY] = {"library", CELL_FLAG, ROLE_NONE},
    [SELF_CPU] = {"self_cpu_ns", CELL_DURATION, ROLE_NONE},
    [SELF_BLOCKED] = {"self_blocked_ns", CELL_DURATION, ROLE_NONE},
    [SELF_RUNNABLE] = {"self_runnable_ns", CELL_DURATION, ROLE_NONE},
    [SELF_PAGE_FAULTS] = {"self_page_faults", CELL_COUNT, ROLE_NONE},
    [SELF_MAJOR_FAULTS] = {"self_major_faults", CELL_COUNT, ROLE_NONE},
    [TOTAL_CPU] = {"total_cpu_ns", CELL_DURATION, ROLE_NONE},
    [TOTAL_BLOCKED] = {"total_blocked_ns", CELL_DURATION, ROLE_NONE},
    [TOTAL_RUNNABLE] = {"total_runnable_ns", CELL_DURATION, ROLE_NONE},
    [TOTAL_PAGE_FAULTS] = {"total_page_faults", CELL_COUNT, ROLE_NONE},
    [TOTAL_MAJOR_FAULTS] = {"total_major_faults", CELL_COUNT, ROLE_NONE},
    [STATES_ESTIMATED] = {"states_estimated", CELL_FLAG, ROLE_NONE},
    {},
};

struct cursor {
    const struct sql_scope *scope;
    size_t next_run;
    struct run *run;
    struct summary *summary; /* of `run` */
    GHashTableIter entries;
    const struct function_summary *entry; /* the row */
};

static void *open_functions(const struct sql_scope *scope)
{
    struct cursor *cursor = g_new(struct cursor, 1);
    *cursor = (struct cursor){scope, .summary = summary_new()};
    g_hash_table_iter_init(&cursor->entries, cursor->summary->functions);
    return cursor;
}

static void close_functions(void *data)
{
    struct cursor *cursor = data;
    summary_free(cursor->summary);
    g_free(cursor);
}

static void summarize_next_run(struct cursor *cursor)
{
    struct selection of_run = *cursor->scope->selection;
    cursor->run = of_run.runs->pdata[cursor->next_run++];
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_add(runs, cursor->run);
    GHashTableIter all;
    g_hash_table_iter_init(&all, cursor->run->processes);
    for (void *process; g_hash_table_iter_next(&all, NULL, &process);)
        if (g_hash_table_contains(of_run.members, process))
            g_ptr_array_add(processes, process);
    of_run.runs = runs;
    of_run.processes = processes;
    summary_free(cursor->summary);
    cursor->summary = summarize_functions(&of_run, cursor->scope->max_depth);
    g_hash_table_iter_init(&cursor->entries, cursor->summary->functions);
}

static bool advance_cursor(void *data, int64_t *row_id)
{
    struct cursor *cursor = data;
    do {
        while (!g_hash_table_iter_next(&cursor->entries, NULL, (void **)&cursor->entry)) {
            if (cursor->next_run == cursor->scope->selection->runs->len)
                return false;
            summarize_next_run(cursor);
        }
    } while (cursor->entry->total_ns < cursor->scope->min_duration_ns);
    /* A key is a 64-bit hash, so the sums are distinct. */
    *row_id = (int64_t)(cursor->entry->function + (uint64_t)cursor->run->id);
    return true;
}

static struct cell read_column(void *data, int column)
{
    const struct cursor *cursor = data;
    const struct function_summary *entry = cursor->entry;
    struct catalog *catalog = cursor->scope->catalog;
    struct function *function = catalog_get_function(catalog, entry->function);
    bool is_estimate = find_estimated_totals(catalog, entry).total;
    if (is_estimate && columns[column].type == CELL_DURATION)
        add_estimate_note(cursor->scope->selection->trace);
    if (column == FUNCTION || column == FILE_NAME)
        return make_text_cell(column == FUNCTION ? function_get_name(catalog, function)
                                                 : function->file);
    if (column > LIBRARY && entry->lacks_states)
        return (struct cell){};
    const struct thread_states *self = &entry->self_states, *total = &entry->total_states;
    return make_number_cell((uint64_t[]){
        [RUN] = cursor->run->id,
        [CALLS] = entry->calls,
        [TIMED_CALLS] = count_timed_calls(entry),
        [COUNTED_CALLS] = entry->counted_calls,
        [TOTAL] = entry->total_ns,
        [SELF] = entry->self_ns,
        [TIMES_ESTIMATED] = is_estimate,
        [LIBRARY] = function->is_library,
        [SELF_CPU] = thread_states_get_cpu_ns(self, entry->self_ns),
        [SELF_BLOCKED] = self->blocked_ns,
        [SELF_RUNNABLE] = self->runnable_ns,
        [SELF_PAGE_FAULTS] = self->page_faults,
        [SELF_MAJOR_FAULTS] = self->major_faults,
        [TOTAL_CPU] = thread_states_get_cpu_ns(total, entry->total_ns),
        [TOTAL_BLOCKED] = total->blocked_ns,
        [TOTAL_RUNNABLE] = total->runnable_ns,
        [TOTAL_PAGE_FAULTS] = total->page_faults,
        [TOTAL_MAJOR_FAULTS] = total->major_faults,
        [STATES_ESTIMATED] = thread_states_are_estimated(self, entry->self_ns) ||
                             thread_states_are_estimated(total, entry->total_ns),
    }[column]);
}

const struct sql_table functions_table = {
    .name = "functions",
    .summary = "The totals of each function in each run, as in 'top'",
    .columns = columns,
    .open = open_functions,
    .next = advance_cursor,
    .column = read_column,
    .close = close_functions,
};
