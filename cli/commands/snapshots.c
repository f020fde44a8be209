/* snapshots: when a flight recorder stored events, and why. */
#include "cli/framework/notes.h"
#include "schema/format/snapshot_record.h"
#include "schema/store/interval_rows.h"

#include <inttypes.h>

static const struct table_column columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},
    {"from_ns", "From", CELL_TIME, 0},
    {"process", "Process", CELL_ID, 0},
    {"pid", "Pid", CELL_ID, OPTIONAL},
    {"trigger", "Trigger", CELL_TEXT, 0},
    {"function", "Function", CELL_NAME, 0},
    {"duration_ns", "Duration", CELL_DURATION, 0},
    {"threshold_ns", "Threshold", CELL_DURATION, 0},
    {},
};

static const char *const cause_names[SNAPSHOT_CAUSE_COUNT] = {
    [SNAPSHOT_BY_CONTROL] = "instr-ctl snapshot", [SNAPSHOT_BY_PROGRAM] = "instr_snapshot()",
    [SNAPSHOT_BY_ABRUPT_END] = "abrupt end",      [SNAPSHOT_BY_SLOW_CALL] = "slow call",
    [SNAPSHOT_BY_OPEN_CALL] = "open call",
};

struct listing {
    struct query *query;
    const struct run *run;
    bool has_snapshots;
};

static void add_row(struct query *query, const struct process *process,
                    const struct snapshot_record *record)
{
    if (!window_contains_time(query->selection->window, record->time_ns) ||
        !selection_has_function(query->selection, record->function) ||
        record->duration_ns < query->options->min_duration_ns)
        return;
    struct catalog *catalog = query->catalog;
    const char *function =
        record->function
            ? function_get_label(catalog, catalog_get_function(catalog, record->function))
            : NULL;
    table_add(query->table,
              (struct cell[]){make_number_cell(record->time_ns),
                              make_number_cell(MAX(record->from_ns, process->started_ns)),
                              make_number_cell(process->id), make_number_cell(process->pid),
                              make_text_cell(cause_names[record->cause]), make_text_cell(function),
                              make_optional_cell(record->function, record->duration_ns),
                              make_optional_cell(record->function, record->threshold_ns)});
}

static void add_rows(const struct interval_row *row, GBytes *data, void *context)
{
    struct listing *listing = context;
    struct query *query = listing->query;
    const struct process *process =
        g_hash_table_lookup(listing->run->processes, (void *)row->process);
    listing->has_snapshots = true;
    if (!g_hash_table_contains(query->selection->members, process))
        return;
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct snapshot_record));
    if (!snapshot_records_decode(records, data))
        trace_add_note(query->trace, "%s: a list of snapshots of process %" PRId64 " is damaged",
                       listing->run->store->path, process->id);
    for (size_t i = 0; i < records->len; i++)
        add_row(query, process, &g_array_index(records, struct snapshot_record, i));
}

static bool run_snapshots(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, "time", error))
        return false;
    struct listing listing = {.query = query};
    for (size_t i = 0; i < query->selection->runs->len; i++) {
        const struct run *run = listing.run = query->selection->runs->pdata[i];
        interval_rows_visit(run->store, run->row, INTERVAL_SNAPSHOTS, add_rows, &listing);
    }
    if ((query->explained = !listing.has_snapshots && query->selection->runs->len))
        trace_add_note(query->trace, "there are no snapshots: no trigger fired, or the collector "
                                     "had no --flight-recorder");
    return true;
}

const struct command snapshots_command = {
    .name = "snapshots",
    .summary = "When a flight recorder stored events, and what triggered it",
    .example = "snapshots --from -1h",
    .flags = NO_GAP_NOTES | READS_SUMMARIES,
    .ignores = OPTION_DEPTH | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_snapshots,
};
