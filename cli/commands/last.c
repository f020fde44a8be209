/* last: where each thread was when its recording ended, what it did just before, and whether it
 * has been blocked or hung since. */
#include "cli/framework/event_rows.h"
#include "schema/analysis/calls/final_events.h"
#include "schema/analysis/calls/final_state.h"

enum { DEFAULT_FRAMES = 100 };

static const struct table_column columns[] = {
    EVENT_COLUMNS,
    /* Only in the row of the innermost open call. */
    {"state", "State", CELL_TEXT, 0},
    {"state_ns", "For", CELL_DURATION, 0},
    {"state_estimated", NULL, CELL_FLAG, 0},
    {},
};
enum { STATE_COLUMN = G_N_ELEMENTS(columns) - 4, ERROR_COLUMN = STATE_COLUMN - 1 };
static_assert(G_N_ELEMENTS(columns) <= MAX_EVENT_TABLE_COLUMNS);

static void fill_state_cells(struct query *query, const GArray *refs, struct cell *cells)
{
    struct final_state final =
        find_final_state(query->selection, refs, g_get_real_time() * UINT64_C(1000));
    if (!final.ns)
        return;
    cells[0] = make_text_cell(time_state_names[final.state]);
    cells[1] = make_number_cell(final.ns);
    cells[1].has_estimated_states = final.is_estimate;
    cells[2] = make_number_cell(final.is_estimate);
}

/* `refs` are the chunks of one thread. */
static void add_stack(struct query *query, const GArray *refs, uint32_t max_frame_count)
{
    const struct chunk_ref *ref = &g_array_index(refs, struct chunk_ref, refs->len - 1);
    struct selection any_function = *query->selection;
    any_function.functions = NULL;
    g_autoptr(Chunk) chunk = load_chunk(&any_function, ref);
    if (!chunk)
        return;
    g_autoptr(GArray) stack = find_final_stack(chunk, query->selection->window.to_ns);
    if (stack->len > max_frame_count && !query->options->depth)
        trace_add_note(query->trace,
                       "stacks are cut to their %u innermost calls; --depth shows more",
                       max_frame_count);
    for (size_t depth = stack->len; depth && stack->len - depth < max_frame_count; depth--) {
        const struct iterator_frame *frame =
            &g_array_index(stack, struct iterator_frame, depth - 1);
        struct function *function = catalog_get_function(
            query->catalog, g_array_index(chunk->functions, uint64_t, frame->function));
        struct cell cells[G_N_ELEMENTS(columns)] = {
            mark_estimate(make_nonzero_cell(frame->start_ns), frame->start_error_ns),
            THREAD_CELLS(ref->thread), make_number_cell(depth), make_text_cell("stack"),
            FUNCTION_CELLS(query, function, 0)};
        cells[ERROR_COLUMN] = make_error_cell(frame->start_error_ns);
        if (depth == stack->len)
            fill_state_cells(query, refs, cells + STATE_COLUMN);
        table_add(query->table, cells);
    }
}

static bool run_last(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    /* Here --depth counts from the innermost call, so it must not hide the events. */
    struct scope any_depth = query_get_scope(query);
    any_depth.max_depth = 0;
    g_autoptr(GArray) all = list_chunks(query->selection);
    sort_chunks_by_thread(all);
    for (size_t position = 0; position < all->len && !query->output->failure;) {
        g_autoptr(GArray) refs = take_next_thread_chunks(all, &position);
        for_each_final_event(any_depth, refs, query->limit, add_event_row, query);
        add_stack(query, refs, query->options->depth ? query->options->depth : DEFAULT_FRAMES);
    }
    report_unstored_chunks(query->selection, find_unstored(query->selection, false));
    return true;
}

const struct command last_command = {
    .name = "last",
    .summary = "Each thread's final events, stack and state, as after a crash or a hang",
    .example = "last --limit 20",
    .default_limit = 10,
    .flags = OWN_LIMIT,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_NONE,
    .run = run_last,
};
