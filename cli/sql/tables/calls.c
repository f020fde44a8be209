/* calls: a row per call that began in the window, however and whenever it ended.
 *
 * Threads are read one after another. A call that is on the stack at the end of a chunk, or whose
 * stack is switched away from, is suspended until it resumes. Chunks after the window are read only
 * while a call is suspended. */
#include "cli/fields/fields.h"
#include "cli/sql/row_ids.h"
#include "schema/analysis/base/events.h"
#include "schema/analysis/calls/estimates.h"

enum {
    FUNCTION = SQL_THREAD_COLUMN_COUNT,
    FILE_NAME,
    CALLER,
    DEPTH,
    START,
    END,
    DURATION,
    SELF,
    OUTCOME,
    WEIGHT,
    ERROR,
    TIMES_ESTIMATED,
    LIBRARY,
    CPU,
    BLOCKED,
    RUNNABLE,
    TRACER,
    PAGE_FAULTS,
    MAJOR_FAULTS,
    STATES_ESTIMATED,
    SELF_CPU,
    SELF_BLOCKED,
    SELF_RUNNABLE,
};

static const struct sql_column columns[] = {
    SQL_THREAD_COLUMNS,
    [FUNCTION] = {"function", CELL_NAME, ROLE_FUNCTION},
    [FILE_NAME] = {"file", CELL_PATH, ROLE_NONE},
    [CALLER] = {"caller", CELL_NAME, ROLE_NONE},
    [DEPTH] = {"depth", CELL_ID, ROLE_NONE},
    [START] = {"start_ns", CELL_TIME, ROLE_TIME},
    [END] = {"end_ns", CELL_TIME, ROLE_END},
    [DURATION] = {"duration_ns", CELL_DURATION, ROLE_DURATION},
    [SELF] = {"self_ns", CELL_DURATION, ROLE_NONE},
    [OUTCOME] = {"outcome", CELL_TEXT, ROLE_NONE},
    [WEIGHT] = {"weight", CELL_COUNT, ROLE_NONE},
    [ERROR] = {"error_ns", CELL_DURATION, ROLE_NONE},
    [TIMES_ESTIMATED] = {"times_estimated", CELL_FLAG, ROLE_NONE},
    [LIBRARY] = {"library", CELL_FLAG, ROLE_NONE},
    [CPU] = {"cpu_ns", CELL_DURATION, ROLE_NONE},
    [BLOCKED] = {"blocked_ns", CELL_DURATION, ROLE_NONE},
    [RUNNABLE] = {"runnable_ns", CELL_DURATION, ROLE_NONE},
    [TRACER] = {"tracer_ns", CELL_DURATION, ROLE_NONE},
    [PAGE_FAULTS] = {"page_faults", CELL_COUNT, ROLE_NONE},
    [MAJOR_FAULTS] = {"major_faults", CELL_COUNT, ROLE_NONE},
    [STATES_ESTIMATED] = {"states_estimated", CELL_FLAG, ROLE_NONE},
    [SELF_CPU] = {"self_cpu_ns", CELL_DURATION, ROLE_NONE},
    [SELF_BLOCKED] = {"self_blocked_ns", CELL_DURATION, ROLE_NONE},
    [SELF_RUNNABLE] = {"self_runnable_ns", CELL_DURATION, ROLE_NONE},
    {},
};

struct call {
    uint64_t function, frame_start_ns; /* identify the call when it resumes */
    uint64_t caller, start_ns, end_ns, self_ns;
    uint64_t self_blocked_ns, self_runnable_ns;
    uint64_t error_ns; /* of its duration, or of its start until it has finished */
    int64_t id;
    uint32_t depth, weight;
    enum op_kind exit_kind;
    bool is_incomplete; /* a chunk that it ran in is missing */
    bool is_self_estimated, lacks_states;
};

struct cursor {
    const struct sql_scope *scope;
    GArray *refs; /* from the window's start on, by thread */
    size_t next_ref;
    const struct chunk_ref *ref; /* the latest that was read */
    struct chunk *chunk;         /* the content of `ref`, while it is iterated */
    struct chunk_iterator iterator;
    int64_t chunk_id;
    bool *is_selected;      /* by the chunk's function */
    GArray *stack;          /* struct call: the selected frames of the iterator */
    GTree *suspended_calls; /* struct call */
    struct call call;       /* the row */
    struct step last_step;  /* if `call` has finished: its pop, the latest step of `iterator` */
    bool has_noted_estimates;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Among calls of one function that began in the same nanosecond, the outermost is first. */
static int compare_calls(const void *left, const void *right, void *)
{
    const struct call *a = left, *b = right;
    if (a->frame_start_ns != b->frame_start_ns)
        return compare_numbers(a->frame_start_ns, b->frame_start_ns);
    return a->function != b->function ? compare_numbers(a->function, b->function)
                                      : compare_numbers(a->id, b->id);
}

static void *open_calls(const struct sql_scope *scope)
{
    struct cursor *cursor = g_new0(struct cursor, 1);
    struct selection onwards = *scope->selection;
    onwards.window.to_ns = WINDOW_ALL.to_ns;
    cursor->scope = scope;
    cursor->refs = list_chunks(&onwards);
    sort_chunks_by_thread(cursor->refs);
    report_unstored_chunks(scope->selection, find_unstored(scope->selection, false));
    cursor->stack = g_array_new(FALSE, FALSE, sizeof(struct call));
    cursor->suspended_calls = g_tree_new_full(compare_calls, NULL, g_free, NULL);
    return cursor;
}

static void suspend_call(struct cursor *cursor, const struct call *call)
{
    g_tree_insert(cursor->suspended_calls, g_memdup2(call, sizeof *call), NULL);
}

static void resume_call(struct cursor *cursor, GTreeNode *node, struct call *call)
{
    *call = *(struct call *)g_tree_node_key(node);
    g_tree_remove(cursor->suspended_calls, call);
}

static void end_chunk(struct cursor *cursor)
{
    if (!chunk_iterator_end(&cursor->iterator))
        report_damaged_chunk(cursor->scope->selection->trace, cursor->ref, "inconsistent columns");
    for (size_t i = 0; i < cursor->stack->len; i++) {
        struct call *call = &g_array_index(cursor->stack, struct call, i);
        call->is_incomplete = true;
        suspend_call(cursor, call);
    }
    g_array_set_size(cursor->stack, 0);
    g_clear_pointer(&cursor->chunk, chunk_free);
    g_clear_pointer(&cursor->is_selected, g_free);
}

static void close_calls(void *data)
{
    struct cursor *cursor = data;
    if (cursor->chunk)
        end_chunk(cursor);
    report_progress(cursor->scope->selection->trace, 1, 1);
    g_array_unref(cursor->refs);
    g_array_unref(cursor->stack);
    g_tree_unref(cursor->suspended_calls);
    g_free(cursor);
}

static gboolean mark_running_call_incomplete(void *key, void *value, void *data)
{
    (void)value, (void)data;
    struct call *call = key;
    call->is_incomplete |= call->exit_kind == OP_OPEN_AT_END;
    return FALSE;
}

static void begin_chunk(struct cursor *cursor, const struct chunk_ref *ref)
{
    const struct selection *selection = cursor->scope->selection;
    if (ref->start_ns >= selection->window.to_ns && !g_tree_nnodes(cursor->suspended_calls))
        return;
    report_progress(selection->trace, cursor->next_ref - 1, cursor->refs->len);
    if (!(cursor->chunk = load_chunk(selection, ref)))
        return;
    if (cursor->ref && cursor->ref->sequence + 1 != ref->sequence)
        g_tree_foreach(cursor->suspended_calls, mark_running_call_incomplete, NULL);
    const GArray *keys = cursor->chunk->functions;
    cursor->ref = ref;
    cursor->chunk_id = sql_get_chunk_id(selection->trace, ref);
    cursor->iterator = chunk_iterator_begin(cursor->chunk, WINDOW_ALL, false);
    chunk_iterator_disable_points(&cursor->iterator);
    cursor->is_selected = g_new(bool, keys->len + 1);
    for (size_t i = 0; i < keys->len; i++)
        cursor->is_selected[i] =
            selection_has_function(selection, g_array_index(keys, uint64_t, i));
}

/* Returns the suspended call that `step` continues, or null. The OP_RESUME of an untimed call has
 * its start only to within the error. Of those calls, it is the nearest, at the same depth if
 * possible. */
static GTreeNode *find_suspended_call(const struct cursor *cursor, const struct step *step,
                                      uint64_t function)
{
    uint64_t start_ns = step->frame->start_ns;
    uint64_t error_ns = step->kind == OP_RESUME ? MIN(step->frame->start_error_ns, start_ns) : 0;
    size_t depth = chunk_iterator_get_depth(&cursor->iterator, step);
    struct call lowest = {function, .frame_start_ns = start_ns - error_ns};
    GTreeNode *best = NULL;
    uint64_t best_distance = UINT64_MAX;
    for (GTreeNode *node = g_tree_lower_bound(cursor->suspended_calls, &lowest); node;
         node = g_tree_node_next(node)) {
        const struct call *call = g_tree_node_key(node);
        uint64_t distance =
            MAX(call->frame_start_ns, start_ns) - MIN(call->frame_start_ns, start_ns);
        if (distance > error_ns)
            break;
        if (call->function != function)
            continue;
        if (!error_ns)
            return node;
        distance += call->depth == depth ? 0 : error_ns + 1;
        if (distance < best_distance) {
            best = node;
            best_distance = distance;
        }
    }
    return best;
}

/* Marks the frame, in `user`, if its call is to be a row. */
ITERATOR_INLINE void push_call(struct cursor *cursor, const struct step *step)
{
    const struct sql_scope *scope = cursor->scope;
    const uint64_t *keys = (const uint64_t *)cursor->chunk->functions->data;
    struct call call = {.function = keys[step->function], .start_ns = step->frame->start_ns};
    if (step->kind == OP_CALL) {
        call.depth = chunk_iterator_get_depth(&cursor->iterator, step);
        if (!window_contains_time(scope->selection->window, call.start_ns) ||
            (scope->max_depth && call.depth > scope->max_depth))
            return;
        call.caller = call.depth > 1 ? keys[step->frame[-1].function] : 0;
        call.id = sql_get_op_id(cursor->chunk_id, &cursor->iterator);
        call.weight = cursor->chunk->weight;
        call.exit_kind = OP_OPEN_AT_END;
    } else {
        GTreeNode *node = find_suspended_call(cursor, step, call.function);
        if (!node)
            return;
        resume_call(cursor, node, &call);
    }
    call.frame_start_ns = step->frame->start_ns;
    step->frame->user = true;
    g_array_append_val(cursor->stack, call);
}

static bool is_long_enough(const struct cursor *cursor)
{
    const struct call *call = &cursor->call;
    uint64_t min_duration_ns = cursor->scope->min_duration_ns;
    return !min_duration_ns ||
           (op_is_call_end(call->exit_kind) && call->end_ns - call->start_ns >= min_duration_ns);
}

/* Advances to the next finished call. Returns false at the end of the chunk. */
static bool walk_to_row(struct cursor *cursor)
{
    struct call *call = &cursor->call;
    for (struct step step; chunk_iterator_next(&cursor->iterator, &step);) {
        if (op_is_push(step.kind) && cursor->is_selected[step.function])
            push_call(cursor, &step);
        if (!op_is_pop(step.kind) || !step.frame->user)
            continue;
        *call = g_array_index(cursor->stack, struct call, --cursor->stack->len);
        call->self_ns += step.self_ns;
        call->lacks_states |= !cursor->chunk->has_states;
        if (step.states) {
            call->self_blocked_ns += step.states->self.blocked_ns;
            call->self_runnable_ns += step.states->self.runnable_ns;
        }
        call->is_self_estimated |= step.estimated_self_ns > 0 || step.has_subtracted_cost;
        call->error_ns =
            op_is_call_end(step.kind) ? step_get_latency_error(&step) : step.frame->start_error_ns;
        call->end_ns = step.time_ns;
        call->exit_kind = step.kind;
        if (step.kind == OP_SUSPEND || step.kind == OP_OPEN_AT_END) {
            suspend_call(cursor, call);
        } else if (is_long_enough(cursor)) {
            cursor->last_step = (struct step){.frame = step.frame, .time_ns = step.time_ns};
            return true;
        }
    }
    return false;
}

static bool find_row(struct cursor *cursor)
{
    while (!cursor->chunk || !walk_to_row(cursor)) {
        if (cursor->chunk)
            end_chunk(cursor);
        const struct chunk_ref *next =
            cursor->next_ref < cursor->refs->len
                ? &g_array_index(cursor->refs, struct chunk_ref, cursor->next_ref)
                : NULL;
        GTreeNode *unfinished = g_tree_node_first(cursor->suspended_calls);
        if (unfinished && (!next || next->thread != cursor->ref->thread)) {
            resume_call(cursor, unfinished, &cursor->call);
            if (is_long_enough(cursor))
                return true;
        } else if (next) {
            cursor->next_ref++;
            begin_chunk(cursor, next);
        } else {
            return false;
        }
    }
    return true;
}

static bool advance_cursor(void *data, int64_t *row_id)
{
    struct cursor *cursor = data;
    bool found = find_row(cursor);
    *row_id = cursor->call.id;
    return found;
}

/* Reads a column from CPU to STATES_ESTIMATED. They divide the duration of a finished call. */
static struct cell read_state_column(const struct cursor *cursor, int column)
{
    const struct call *call = &cursor->call;
    if (call->lacks_states || !op_is_call_end(call->exit_kind))
        return (struct cell){};
    uint64_t duration_ns = call->end_ns - call->start_ns;
    struct thread_states states =
        chunk_iterator_get_call_states(&cursor->iterator, &cursor->last_step);
    return make_number_cell((uint64_t[]){
        [CPU] = thread_states_get_cpu_ns(&states, duration_ns),
        [BLOCKED] = states.blocked_ns,
        [RUNNABLE] = states.runnable_ns,
        [TRACER] = states.tracer_ns,
        [PAGE_FAULTS] = states.page_faults,
        [MAJOR_FAULTS] = states.major_faults,
        [STATES_ESTIMATED] = thread_states_are_estimated(&states, duration_ns),
    }[column]);
}

static struct cell read_self_state_column(const struct call *call, enum time_state state)
{
    struct thread_states states = {.blocked_ns = call->self_blocked_ns,
                                   .runnable_ns = call->self_runnable_ns};
    return make_optional_cell(!call->is_incomplete && !call->lacks_states,
                              thread_states_select(&states, call->self_ns, state));
}

static struct cell read_column(void *data, int column)
{
    struct cursor *cursor = data;
    const struct call *call = &cursor->call;
    bool is_estimate = call->error_ns || call->is_self_estimated;
    bool is_time = (column >= START && column <= SELF) || (column >= CPU && column <= TRACER) ||
                   column >= SELF_CPU;
    if (is_estimate && is_time && !cursor->has_noted_estimates) {
        add_estimate_note(cursor->scope->selection->trace);
        cursor->has_noted_estimates = true;
    }
    struct catalog *catalog = cursor->scope->catalog;
    bool finished = op_is_call_end(call->exit_kind);
    uint64_t key = column == CALLER ? call->caller : call->function;
    switch (column) {
    case FUNCTION:
    case CALLER:
        return make_text_cell(key ? function_get_name(catalog, catalog_get_function(catalog, key))
                                  : NULL);
    case FILE_NAME:
        return make_text_cell(catalog_get_function(catalog, key)->file);
    case DEPTH:
        return make_number_cell(call->depth);
    case START:
        return make_number_cell(call->start_ns);
    case END:
        return make_optional_cell(finished, call->end_ns);
    case DURATION:
        return make_optional_cell(finished, call->end_ns - call->start_ns);
    case SELF:
        return make_optional_cell(!call->is_incomplete, call->self_ns);
    case OUTCOME:
        return make_text_cell(get_outcome_name(call->exit_kind));
    case WEIGHT:
        return make_number_cell(call->weight);
    case ERROR:
        return make_error_cell(call->error_ns);
    case TIMES_ESTIMATED:
        return make_number_cell(is_estimate);
    case LIBRARY:
        return make_number_cell(catalog_get_function(catalog, key)->is_library);
    case SELF_CPU:
        return read_self_state_column(call, STATE_CPU);
    case SELF_BLOCKED:
        return read_self_state_column(call, STATE_BLOCKED);
    case SELF_RUNNABLE:
        return read_self_state_column(call, STATE_RUNNABLE);
    default:
        return column >= CPU && column <= STATES_ESTIMATED
                   ? read_state_column(cursor, column)
                   : sql_make_thread_cell(cursor->ref->thread, column);
    }
}

const struct sql_table calls_table = {
    .name = "calls",
    .summary = "Every call, with its duration and how it ended",
    .columns = columns,
    .open = open_calls,
    .next = advance_cursor,
    .column = read_column,
    .close = close_calls,
};
