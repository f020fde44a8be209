/* watch: every write to an address or a global, like a watchpoint that is set after the fact. */
#include "cli/framework/memory_rows.h"
#include "common/units.h"
#include "schema/analysis/memory/watch_history.h"

static const struct table_column columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},
    {"within_ns", "Within", CELL_DURATION, OPTIONAL},
    {"order", "Order", CELL_TEXT, 0},
    THREAD_COLUMNS,
    {"access", "Access", CELL_TEXT, 0},
    {"write", NULL, CELL_FLAG, 0},
    {"address", NULL, CELL_ADDRESS, 0},
    {"size", "Size", CELL_COUNT, OPTIONAL},
    {"object", "At", CELL_TEXT, 0},
    {"old", "Old", CELL_TEXT, 0},
    {"new", "New", CELL_TEXT, 0},
    STACK_COLUMNS,
    {},
};

static gboolean reads;
static char *size_text;

struct listing {
    struct query *query;
    bool has_unordered, has_inferred;
};

static bool add_access_row(const struct watched_access *watched, void *data)
{
    struct listing *listing = data;
    struct query *query = listing->query;
    const struct hit *hit = watched->hit;
    bool writes = hit->access.mode & WRITES;
    listing->has_unordered |= !watched->is_in_order;
    listing->has_inferred |= (hit->values.before && *hit->values.before == '~') ||
                             (hit->values.after && *hit->values.after == '~');
    struct source_location location = stack_get_user_location(watched->stacks, hit->stack);
    g_autofree char *stack = format_stack(
        watched->stacks, stack_truncate(watched->stacks, hit->stack, query->options->depth),
        query_has_format(query, "table"));
    g_autofree char *access =
        g_strconcat(get_memory_operation(hit->access.memory_site),
                    writes || hit->access.memory_site->mode == READS ? "" : " read", NULL);
    return table_add(
        query->table,
        (struct cell[]){make_number_cell(hit->access.time_ns),
                        make_optional_cell(hit->until_ns, MAX(hit->until_ns, hit->access.time_ns) -
                                                              hit->access.time_ns),
                        make_text_cell(watched->is_in_order ? NULL : "unknown"),
                        THREAD_CELLS(hit->thread), make_text_cell(access), make_number_cell(writes),
                        make_number_cell(hit->access.address), make_number_cell(hit->access.size),
                        make_text_cell(watched->object), make_text_cell(hit->values.before),
                        make_text_cell(writes ? hit->values.after : NULL),
                        LOCATION_CELLS(query, location), make_text_cell(stack)});
}

static bool run_watch(struct query *query, GError **error)
{
    uint64_t size = 0;
    if ((size_text && !parse_size(size_text, &size, error)) ||
        !query_create_table(query, columns, NULL, error))
        return false;
    struct listing listing = {.query = query};
    struct watch_request request = {query->arguments[0], size, reads, add_access_row, &listing};
    if (!for_each_watched_access(query->selection, query->catalog, &request, error))
        return false;
    if (listing.has_unordered)
        trace_add_note(query->trace,
                       "a row whose order is unknown may have come before a row above it "
                       "that is of another thread");
    if (listing.has_inferred)
        trace_add_note(query->trace, "a value after ~ is what the neighbouring access saw");
    add_note_if_empty(query, catalog_has_event_kind(query->catalog, EVENT_STORE),
                      reads ? "no instrumented code that passes the filters read or wrote there"
                            : "no instrumented code that passes the filters wrote there");
    return true;
}

const struct command watch_command = {
    .name = "watch",
    .arguments = "ADDRESS|GLOBAL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Every write to an address or a global, with its thread, stack and values",
    .example = "watch config+8",
    .options =
        (const GOptionEntry[]){{"reads", 0, 0, G_OPTION_ARG_NONE, &reads, "List reads too", NULL},
                               {"size", 0, 0, G_OPTION_ARG_STRING, &size_text,
                                "Bytes to watch (default: a whole global, else 1)", "SIZE"},
                               {}},
    .default_limit = 1000,
    .ignores = OPTION_MIN_DURATION,
    REQUIRES_ACCESSES,
    .run = run_watch,
};
