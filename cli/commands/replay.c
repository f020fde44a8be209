/* replay: the calls of each thread in order, indented. */
#include "cli/framework/event_rows.h"
#include "schema/analysis/calls/call_log.h"
#include "schema/analysis/locks/lock_waits.h"

static const struct table_column columns[] = {
    {"start_ns", "Start", CELL_TIME, 0},
    THREAD_COLUMNS,
    {"duration_ns", "Duration", CELL_DURATION, 0},
    {"calls", "Calls", CELL_COUNT, IF_VARIED},
    {"depth", NULL, CELL_ID, 0},
    {"function", "Function", CELL_NAME, 0},
    {"arguments", "Arguments", CELL_JSON, 0},
    {"returned", "Returned", CELL_JSON, 0},
    {"outcome", "Outcome", CELL_TEXT, 0},
    {"lock", "Lock", CELL_TEXT, LAST_IN_CSV},
    {"holder", "Holder", CELL_NAME, LAST_IN_CSV},
    {"holder_thread", "On thread", CELL_ID, LAST_IN_CSV},
    {"file", "Source", CELL_PATH, OPTIONAL},
    {"line", NULL, CELL_ID, 0},
    {"named_arguments", NULL, CELL_JSON, 0},
    {"error_ns", NULL, CELL_DURATION, 0},
    {"library", NULL, CELL_FLAG, LAST_IN_CSV},
    {},
};

static gboolean no_fold;

struct replay_output {
    struct query *query;
    struct lock_waits *lock_waits;
};

static void format_arguments(struct call_row *row, const struct site *site, const uint64_t *words,
                             void *data)
{
    const struct replay_output *output = data;
    GString *text = g_string_new(NULL);
    append_arguments(text, site, words, get_field_style(output->query));
    row->named_arguments = format_named_arguments(site, words);
    row->arguments = g_string_free(text, !text->len);
}

static bool find_wait(struct call_row *row, const struct thread *thread, uint64_t time_ns,
                      void *data)
{
    const struct replay_output *output = data;
    const struct lock_wait *wait = lock_waits_find(output->lock_waits, thread, time_ns);
    if (!wait)
        return false;
    row->start_ns = wait->start_ns;
    row->duration_ns = wait->ns;
    row->end = wait->is_unfinished ? OP_OPEN_AT_END : OP_RETURN;
    row->wait = wait->cause;
    return true;
}

static bool add_call_row(const struct call_row *row, const struct thread *thread, void *data)
{
    static const char *const wait_names[] = {[AWAITED_LOCK] = "(lock wait)",
                                             [AWAITED_CONDITION] = "(condition wait)"};
    static struct function no_function;
    struct query *query = ((const struct replay_output *)data)->query;
    const struct wait_cause *wait = &row->wait;
    struct function *function =
        wait->kind ? &no_function : catalog_get_function(query->catalog, row->function);
    const char *name = wait->kind ? wait_names[wait->kind] : query_get_marked_name(query, function);
    bool hides_outcome = row->end == OP_RETURN && query_has_format(query, "table");
    return table_add(
        query->table,
        (struct cell[]){make_estimate_cell(row->start_ns, row->start_error_ns),
                        THREAD_CELLS(thread), make_estimate_cell(row->duration_ns, row->error_ns),
                        make_number_cell(row->calls), make_number_cell(row->depth),
                        make_indented_cell(name, row->depth - 1), make_text_cell(row->arguments),
                        make_text_cell(row->returned),
                        make_text_cell(hides_outcome ? NULL : get_outcome_name(row->end)),
                        make_text_cell(wait->lock), make_text_cell(wait->holder),
                        make_nonzero_cell(wait->holder_thread ? wait->holder_thread->id : 0),
                        make_location_cell(function->file, function->line),
                        make_nonzero_cell(function->line), make_text_cell(row->named_arguments),
                        make_error_cell(row->error_ns), make_number_cell(function->is_library)});
}

static bool run_replay(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(LockWaits) lock_waits = lock_waits_new(query_get_scope(query));
    struct call_log_request request = {
        .folds_repeats = !no_fold,
        .format_arguments = format_arguments,
        .format_return_value = query_has_format(query, "json") ? append_json_value : append_value,
        .find_wait = find_wait,
        .visit = add_call_row,
        .data = &(struct replay_output){query, lock_waits},
    };
    for_each_logged_call(query_get_scope(query), &request);
    return true;
}

const struct command replay_command = {
    .name = "replay",
    .arguments = "[FUNCTION]",
    .max_arguments = 1,
    .summary = "Each thread's calls in order, with durations and values, repeats folded",
    .example = "replay handle_request --from 1.5s --to 1.51s",
    .options =
        (const GOptionEntry[]){
            {"no-fold", 0, 0, G_OPTION_ARG_NONE, &no_fold, "A row for every call", NULL}, {}},
    .default_limit = 1000,
    .flags = NAMES_FUNCTION,
    .run = run_replay,
};
