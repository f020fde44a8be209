/* locks: who waited for which lock, who held it, and for how long. */
#include "cli/framework/notes.h"
#include "schema/analysis/locks/lock_stats.h"

#include <inttypes.h>

// clang-format off
#define LOCK_COLUMNS                                                                               \
    {"pid", "Pid", CELL_ID, IF_VARIED | OPTIONAL},                                                 \
    {"lock", "Lock", CELL_NAME, 0},                                                                \
    {"address", NULL, CELL_ADDRESS, 0},                                                            \
    {"allocation_site", "Allocated at", CELL_TEXT, LAST_IN_CSV},                                   \
    {"locks", "Locks", CELL_COUNT, LAST_IN_CSV | OPTIONAL},                                        \
    {"kind", "Kind", CELL_TEXT, OPTIONAL},                                                         \
    {"waiter", "Waiter", CELL_TEXT, 0},                                                            \
    {"holder", "Holder", CELL_TEXT, 0}
// clang-format on

static const struct table_column wait_columns[] = {
    {"wait_ns", "Wait", CELL_DURATION, WITH_BAR},
    {"waits", "Waits", CELL_COUNT, 0},
    {"max_ns", "Max", CELL_DURATION, OPTIONAL},
    {"max_at_ns", NULL, CELL_TIME, 0},
    {"gave_up", "Gave up", CELL_COUNT, 0},
    {"unfinished", "Unfinished", CELL_COUNT, 0},
    {"hold_ns", "Held", CELL_DURATION, LAST_IN_CSV | OPTIONAL},
    {"holds", NULL, CELL_COUNT, LAST_IN_CSV},
    {"max_hold_ns", "Max hold", CELL_DURATION, LAST_IN_CSV | OPTIONAL},
    LOCK_COLUMNS,
    {},
};

static const struct table_column hold_columns[] = {
    {"hold_ns", "Held", CELL_DURATION, WITH_BAR},
    {"holds", "Holds", CELL_COUNT, 0},
    {"max_hold_ns", "Max hold", CELL_DURATION, 0},
    {"max_at_ns", NULL, CELL_TIME, 0},
    {"unfinished", "Unfinished", CELL_COUNT, 0},
    LOCK_COLUMNS,
    {},
};

enum grouping { BY_STACKS, BY_LOCK, BY_WAITER, BY_HOLDER, BY_SITE };
static const char *const grouping_names[] = {"stacks", "lock", "waiter", "holder", "site", NULL};

static char *by;
static gboolean conditions, holds;

/* Returns "g < f < main" in the table format, which may truncate the end, and else "main;f;g". */
static char *format_lock_stack(const struct query *query, struct stacks *stacks,
                               const struct stack *stack)
{
    if (query_has_format(query, "table"))
        return stack ? format_stack(stacks, stack, true)
                     : g_strdup(conditions ? "(no signal)" : "(unknown)");
    if (!stack)
        return NULL;
    struct catalog *catalog = query->catalog;
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (; stack->caller; stack = stack->caller)
        g_ptr_array_add(frames, catalog_get_function(catalog, stack->function));
    GString *text = g_string_new(NULL);
    for (size_t i = frames->len; i--;)
        g_string_append_printf(text, "%s%s", function_get_label(catalog, frames->pdata[i]),
                               i ? ";" : "");
    return g_string_free(text, FALSE);
}

/* A count that a table leaves blank if it is 0. */
static struct cell make_rare_count_cell(const struct query *query, uint64_t count)
{
    return make_optional_cell(count || !query_has_format(query, "table"), count);
}

/* Fills the cells that precede LOCK_COLUMNS, and returns the one after them. */
static struct cell *fill_time_cells(const struct query *query, const struct lock_stats *row,
                                    struct cell *cells)
{
    const struct interval_stats *subject = holds ? &row->holds : &row->waits;
    *cells++ = make_number_cell(subject->ns);
    *cells++ = make_number_cell(subject->count);
    *cells++ = make_number_cell(subject->max_ns);
    *cells++ = make_number_cell(subject->max_at_ns);
    if (!holds)
        *cells++ = make_rare_count_cell(query, row->failed_wait_count);
    *cells++ = make_rare_count_cell(query, subject->unfinished_count);
    if (!holds) {
        *cells++ = make_optional_cell(row->holds.count, row->holds.ns);
        *cells++ = make_nonzero_cell(row->holds.count);
        *cells++ = make_optional_cell(row->holds.count, row->holds.max_ns);
    }
    return cells;
}

static void add_row(struct query *query, struct lock_stats_request request,
                    const struct lock_stats *row)
{
    const struct origin *origin = row->lock.heap_origin;
    bool is_heap_site = request.by_site && origin;
    g_autofree char *name = is_heap_site ? NULL
                            : row->lock.address == OTHER_LOCKS_ADDRESS
                                ? g_strdup("(other locks)")
                                : format_lock_name(request.names, row->lock);
    g_autofree char *waiter =
        request.by_waiter ? format_lock_stack(query, request.stacks, row->waiter) : NULL;
    g_autofree char *holder =
        request.by_holder ? format_lock_stack(query, request.stacks, row->holder) : NULL;
    const struct cell lock_cells[] = {
        make_number_cell(row->lock.process->pid),
        make_text_cell(name),
        make_optional_cell(!is_heap_site, row->lock.address),
        make_text_cell(origin ? origin->name : NULL),
        make_nonzero_cell(row->addresses ? g_hash_table_size(row->addresses) : 0),
        make_text_cell(row->kind),
        make_text_cell(waiter),
        make_text_cell(holder),
    };
    struct cell cells[G_N_ELEMENTS(wait_columns)];
    memcpy(fill_time_cells(query, row, cells), lock_cells, sizeof lock_cells);
    table_add(query->table, cells);
}

/* Sets the subject and the grouping of `request` from the options. */
static bool parse_request(struct lock_stats_request *request, GError **error)
{
    if (holds && conditions)
        return fail(error, "--holds does not go with --conditions: a condition has no holder");
    request->subject = holds        ? SUBJECT_HOLDS
                       : conditions ? SUBJECT_CONDITION_WAITS
                                    : SUBJECT_LOCK_WAITS;
    g_auto(GStrv) names = g_strsplit(by ? by : grouping_names[BY_STACKS], ",", 0);
    for (size_t i = 0; !i || names[i]; i++) {
        int grouping = parse_choice("--by", names[i] ? names[i] : "", grouping_names, error);
        if (grouping < 0)
            return false;
        if (holds && grouping == BY_WAITER)
            return fail(error, "--by waiter does not go with --holds: a hold has no waiter");
        request->by_waiter |= grouping == BY_WAITER || (grouping == BY_STACKS && !holds);
        request->by_holder |= grouping == BY_HOLDER || grouping == BY_STACKS;
        request->by_site |= grouping == BY_SITE;
    }
    return true;
}

static void explain_empty_result(struct query *query, uint64_t event_count)
{
    if (!query->selection->threads->len ||
        options_find_given(query->options, ~query->command->ignores))
        return;
    if (!event_count && catalog_get_configs(query->catalog)->len)
        return; /* add_empty_result_note has the reason */
    query->explained = true;
    if (selection_get_sample_period(query->selection) > 1)
        return;
    if (!event_count)
        trace_add_note(query->trace,
                       "no lock was seen: the program took none, was linked statically, "
                       "or was built without the 'locks' preset");
    else if (holds)
        trace_add_note(query->trace, "no thread took a lock, in %" PRIu64 " lock events",
                       event_count);
    else
        trace_add_note(query->trace, "no thread had to wait for a %s, in %" PRIu64 " lock events",
                       conditions ? "condition" : "lock", event_count);
}

static bool run_locks(struct query *query, GError **error)
{
    g_autoptr(Stacks) stacks = stacks_new(query->catalog);
    g_autoptr(LockNames) names = lock_names_new(query->selection, query->catalog);
    struct lock_stats_request request = {.stacks = stacks, .names = names};
    if (!parse_request(&request, error) ||
        !query_create_table(query, holds ? hold_columns : wait_columns,
                            holds ? "hold,pid,address,allocation_site,holder"
                                  : "wait,pid,address,allocation_site,waiter,holder",
                            error))
        return false;
    uint64_t event_count;
    g_autoptr(GHashTable) rows = read_lock_stats(query_get_scope(query), request, &event_count);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, rows);
    for (struct lock_stats *row; g_hash_table_iter_next(&entries, (void **)&row, NULL);)
        add_row(query, request, row);
    if (!g_hash_table_size(rows))
        explain_empty_result(query, event_count);
    else if (request.by_site && !catalog_has_event_kind(query->catalog, EVENT_ALLOCATE))
        trace_add_note(query->trace, "no allocation was recorded; to group heap locks, build with "
                                     "the 'heap' preset as well as 'locks'");
    return true;
}

const struct command locks_command = {
    .name = "locks",
    .summary = "Time spent waiting for locks, with the waiter's and the holder's stacks",
    .example = "locks --function handle --min-duration 1ms",
    .options =
        (const GOptionEntry[]){
            {"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
             "A row per lock and: both stacks (default), waiter, holder, or only lock. 'site', as "
             "in site,holder, merges the locks of one allocation site or global",
             "WHAT"},
            {"holds", 0, 0, G_OPTION_ARG_NONE, &holds,
             "How long each lock was held instead, whether or not a thread waited", NULL},
            {"conditions", 0, 0, G_OPTION_ARG_NONE, &conditions,
             "Waits for condition variables instead, with who signalled", NULL},
            {}},
    .default_limit = 30,
    .ignores = OPTION_DEPTH,
    .event_kind = EVENT_LOCK_WAIT,
    .built_with = "the 'locks' preset",
    .run = run_locks,
};
