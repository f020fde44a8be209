/* check: validates the stores. */
#include "cli/framework/query.h"
#include "schema/reader/audit.h"

#include <inttypes.h>

static const struct table_column columns[] = {
    {"store", "Store", CELL_PATH, IF_VARIED},
    {"part", "Part", CELL_TEXT, 0},
    {"id", "Id", CELL_ID, 0},
    {"fault", "Fault", CELL_TEXT, 0},
    {},
};

static void add_fault_row(const struct store *store, const char *part, int64_t id,
                          const char *fault, void *table)
{
    table_add(table, (struct cell[]){make_text_cell(store->path), make_text_cell(part),
                                     make_nonzero_cell(id), make_text_cell(fault)});
}

static bool run_check(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, "store,part,id", error))
        return false;
    struct audit audit = {add_fault_row, .data = query->table};
    audit_selection(query->selection, &audit);
    query->explained = true;
    uint64_t faults = table_get_row_count(query->table);
    if (faults)
        query->failure_message =
            g_strdup_printf("the check found %" PRIu64 " fault%s", faults, faults == 1 ? "" : "s");
    else
        trace_add_note(query->trace,
                       "no faults: read %" PRIu64 " chunks and %" PRIu64
                       " summaries, and compared the "
                       "%" PRIu64 " buckets that have all their chunks",
                       audit.chunks, audit.summaries, audit.compared);
    return true;
}

const struct command check_command = {
    .name = "check",
    .summary = "Verify the store: its pages, checksums, and summaries against chunks",
    .example = "check",
    .flags = EVERY_RUN | NO_GAP_NOTES,
    .ignores = OPTION_SCOPE | OPTION_WINDOW | OPTIONS_ON_CALLS | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_check,
};
