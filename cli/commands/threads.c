/* threads: the threads of a run. */
#include "cli/framework/lifetime_rows.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/reader/totals.h"

static const struct table_column columns[] = {
    {"thread", "Thread", CELL_ID, 0},
    {"tid", "Tid", CELL_ID, 0},
    {"process", "Process", CELL_ID, IF_VARIED},
    {"pid", "Pid", CELL_ID, IF_VARIED | OPTIONAL},
    LIFETIME_COLUMNS,
    {"cpu_ns", "CPU", CELL_DURATION, OPTIONAL | LAST_IN_CSV},
    {"blocked_ns", "Blocked", CELL_DURATION, OPTIONAL | LAST_IN_CSV},
    {"runnable_ns", "Runnable", CELL_DURATION, OPTIONAL | LAST_IN_CSV},
    {"page_faults", NULL, CELL_COUNT, LAST_IN_CSV},
    {"major_faults", NULL, CELL_COUNT, LAST_IN_CSV},
    {"name", "Name", CELL_TEXT, 0},
    {},
};

/* The states of a thread's time in traced functions. */
struct thread_times {
    uint64_t wall_ns;
    struct thread_states states;
    bool is_estimate;
};

struct collection {
    struct catalog *catalog;
    GHashTable *times; /* struct thread -> struct thread_times, if its states are known */
};

static void collect_times(const struct thread_totals *totals, void *data)
{
    const struct collection *collection = data;
    const struct function_summary *sum = &totals->sum;
    struct thread_times times = {sum->self_ns, sum->self_states,
                                 find_estimated_totals(collection->catalog, sum).self};
    if (totals->thread && sum->self_ns && !sum->lacks_states)
        g_hash_table_insert(collection->times, totals->thread, g_memdup2(&times, sizeof times));
}

/* `times` may be null. */
static struct cell make_state_cell(const struct thread_times *times, enum time_state state)
{
    if (!times)
        return (struct cell){};
    uint64_t state_ns = thread_states_select(&times->states, times->wall_ns, state);
    struct cell cell = make_estimate_cell(state_ns, state == STATE_CPU && times->is_estimate);
    cell.has_estimated_states = state_ns && thread_states_are_estimated(&times->states, state_ns);
    return cell;
}

static bool run_threads(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(GHashTable) times_by_thread = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    summarize_threads(query->selection, 0, collect_times,
                      &(struct collection){query->catalog, times_by_thread});
    for (size_t i = 0; i < query->selection->threads->len; i++) {
        const struct thread *thread = query->selection->threads->pdata[i];
        const struct thread_times *times = g_hash_table_lookup(times_by_thread, thread);
        if (lifetime_is_selected(query, thread->started_ns, thread->ended_ns))
            table_add(query->table,
                      (struct cell[]){
                          make_number_cell(thread->id), make_number_cell(thread->tid),
                          make_number_cell(thread->process->id),
                          make_number_cell(thread->process->pid), LIFETIME_CELLS(thread),
                          make_state_cell(times, STATE_CPU), make_state_cell(times, STATE_BLOCKED),
                          make_state_cell(times, STATE_RUNNABLE),
                          make_optional_cell(times, times ? times->states.page_faults : 0),
                          make_optional_cell(times, times ? times->states.major_faults : 0),
                          make_text_cell(thread->name)});
    }
    return true;
}

const struct command threads_command = {
    .name = "threads",
    .summary = "The threads, with their names, events and losses",
    .example = "threads --sort events --limit 10",
    .flags = NO_GAP_NOTES,
    .ignores = OPTION_FUNCTION | OPTION_DEPTH | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_threads,
};
