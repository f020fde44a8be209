/* A row holds its call's duration, and is folded into the previous row if their subtrees are equal,
 * so rows are buffered. When the buffer is full, find_call_ends looks up the ends of open calls. */
#include "schema/analysis/calls/call_log.h"

enum { BUFFERED_ROWS = 20000 };
#define NO_ROW SIZE_MAX

/* State of one open call. `row` and `previous_child` are indices of buffered rows, or NO_ROW. */
struct level {
    size_t row, previous_child;
    uint32_t depth; /* below the outermost selected call; 0 outside one */
};

struct walker {
    struct scope scope;
    const struct call_log_request *request;
    const GArray *refs; /* of one thread */
    size_t position;    /* index of the current chunk in `refs` */
    uint64_t steps;     /* steps read from the current chunk */
    GArray *rows, *calls;
    GArray *levels;         /* one more than `calls`: the root's comes first */
    bool has_checked_start; /* for a wait that began before the thread's first chunk in `refs` */
    bool is_stopped;        /* the visitor has returned false */
};

static void clear_row(void *data)
{
    struct call_row *row = data;
    g_free(row->arguments);
    g_free(row->named_arguments);
    g_free(row->returned);
}

static void clear_call(void *call)
{
    g_free(((struct open_call *)call)->returned);
}

static struct level *get_level(const struct walker *walker, size_t depth)
{
    return &g_array_index(walker->levels, struct level, depth);
}

static struct call_row *get_row(const struct walker *walker, size_t position)
{
    return &g_array_index(walker->rows, struct call_row, position);
}

/* Copies the end of `call` to `row`. Returns false if the window or minimum duration excludes it.
 */
static bool end_row(const struct walker *walker, struct call_row *row, const struct open_call *call)
{
    uint64_t end_ns = MAX(call->end_ns, row->start_ns);
    row->duration_ns = end_ns - row->start_ns;
    row->error_ns = MIN(row->start_error_ns + call->end_error_ns, TIME_ERROR_UNKNOWN);
    row->end = call->end ? call->end : OP_OPEN_AT_END;
    row->returned = g_strdup(call->returned);
    return row->duration_ns >= walker->scope.min_duration_ns &&
           end_ns >= walker->scope.selection->window.from_ns;
}

static void flush_rows(struct walker *walker)
{
    struct open_call *calls = (struct open_call *)walker->calls->data;
    if (!walker->rows->len)
        return;
    find_call_ends(walker->scope, walker->request->format_return_value, walker->refs,
                   walker->position, walker->steps, calls, walker->calls->len);
    for (size_t depth = walker->calls->len; depth; depth--) {
        size_t position = get_level(walker, depth)->row;
        if (position != NO_ROW && !end_row(walker, get_row(walker, position), &calls[depth - 1]))
            g_array_set_size(walker->rows, position);
    }
    for (size_t depth = 0; depth < walker->levels->len; depth++)
        get_level(walker, depth)->row = get_level(walker, depth)->previous_child = NO_ROW;

    const struct thread *thread = g_array_index(walker->refs, struct chunk_ref, 0).thread;
    for (size_t i = 0; i < walker->rows->len && !walker->is_stopped; i++)
        walker->is_stopped =
            !walker->request->visit(get_row(walker, i), thread, walker->request->data);
    g_array_set_size(walker->rows, 0);
}

/* Folds the last subtree, from `start`, into the one from `previous` if they are the same. */
static bool fold_subtree(struct walker *walker, size_t previous, size_t start)
{
    size_t size = walker->rows->len - start;
    if (!walker->request->folds_repeats || previous == NO_ROW || start - previous != size)
        return false;
    struct call_row *a = get_row(walker, previous), *b = get_row(walker, start);
    for (size_t i = 0; i < size; i++)
        if (a[i].function != b[i].function || a[i].depth != b[i].depth || a[i].end != b[i].end ||
            (i && a[i].repeats != b[i].repeats) || g_strcmp0(a[i].arguments, b[i].arguments) ||
            g_strcmp0(a[i].returned, b[i].returned) || !wait_cause_is_equal(&a[i].wait, &b[i].wait))
            return false;
    for (size_t i = 0; i < size; i++) {
        a[i].calls += b[i].calls;
        a[i].duration_ns += b[i].duration_ns;
        a[i].error_ns = MIN(a[i].error_ns + b[i].error_ns, TIME_ERROR_UNKNOWN);
    }
    a->repeats++;
    g_array_set_size(walker->rows, start);
    return true;
}

/* `site` is null unless the call begins here. */
static void push_call(struct walker *walker, uint64_t function, const struct step *step,
                      const struct site *site)
{
    struct level level = {NO_ROW, NO_ROW, get_level(walker, walker->calls->len)->depth};
    level.depth += level.depth || selection_has_function(walker->scope.selection, function);
    if (level.depth && (!walker->scope.max_depth || level.depth <= walker->scope.max_depth)) {
        bool began_earlier = step->kind == OP_OPEN_AT_START && step->frame->start_ns;
        struct call_row row = {function,
                               began_earlier ? step->frame->start_ns : step->time_ns,
                               .calls = 1,
                               .repeats = 1,
                               .start_error_ns =
                                   began_earlier ? step->frame->start_error_ns : step->error_ns,
                               .depth = level.depth};
        if (site && site->layout->n_fields)
            walker->request->format_arguments(&row, site, step->words, walker->request->data);
        level.row = walker->rows->len;
        g_array_append_val(walker->rows, row);
    }
    g_array_append_val(walker->levels, level);
    g_array_append_vals(walker->calls,
                        &(struct open_call){function, .start_ns = step->frame->start_ns}, 1);
}

/* Reads only the kind, time and error of `pop`. Takes ownership of `returned`. */
static void pop_call(struct walker *walker, const struct step *pop, char *returned)
{
    size_t depth = walker->calls->len, position = get_level(walker, depth)->row;
    g_autofree char *text = returned;
    struct open_call call = {
        .end_ns = pop->time_ns, .end_error_ns = pop->error_ns, .end = pop->kind, .returned = text};
    struct level *caller = get_level(walker, depth - 1);
    if (position != NO_ROW && !end_row(walker, get_row(walker, position), &call))
        g_array_set_size(walker->rows, position);
    else if (position != NO_ROW && !fold_subtree(walker, caller->previous_child, position))
        caller->previous_child = position;
    g_array_set_size(walker->calls, depth - 1);
    g_array_set_size(walker->levels, depth);
}

/* Adds a row for the lock wait that is in progress at `time_ns`, if there is one. */
static void add_wait_row(struct walker *walker, uint64_t time_ns)
{
    struct level *caller = get_level(walker, walker->calls->len);
    const struct thread *thread = g_array_index(walker->refs, struct chunk_ref, 0).thread;
    struct call_row row = {.calls = 1, .repeats = 1, .depth = caller->depth + 1};
    if ((!caller->depth && walker->scope.selection->functions) ||
        (walker->scope.max_depth && row.depth > walker->scope.max_depth) ||
        !walker->request->find_wait(&row, thread, time_ns, walker->request->data))
        return;
    size_t position = walker->rows->len;
    g_array_append_val(walker->rows, row);
    if (!fold_subtree(walker, caller->previous_child, position))
        caller->previous_child = position;
}

/* Call it for each step after the chunk's start stack. `site` is null unless it is an OP_EVENT. */
static void log_wait(struct walker *walker, const struct chunk *chunk, const struct step *step,
                     const struct site *site)
{
    if (!walker->has_checked_start &&
        g_array_index(walker->refs, struct chunk_ref, walker->position).sequence)
        add_wait_row(walker, chunk->start_ns - 1);
    walker->has_checked_start = true;
    if (site && site->kind == EVENT_LOCK_WAIT)
        add_wait_row(walker, step->time_ns);
}

/* A flush visits every open call, so the buffer size grows with the stack depth. */
static bool is_buffer_full(const struct walker *walker)
{
    return walker->rows->len >= BUFFERED_ROWS + walker->calls->len / 4;
}

/* Returns false once the end of the window is reached. */
static bool log_chunk(struct walker *walker, const struct chunk *chunk)
{
    g_autofree struct site *sites = chunk_resolve_sites(walker->scope.catalog, chunk);
    struct window window = walker->scope.selection->window;
    bool is_in_window = true;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    walker->steps = 0;
    for (struct step step; !walker->is_stopped && chunk_iterator_next(&iterator, &step);
         walker->steps++) {
        is_in_window = step.time_ns < window.to_ns;
        /* Stores from before thread states keep their rows, which are only calls. */
        if (chunk->has_states && step.kind != OP_OPEN_AT_START)
            log_wait(walker, chunk, &step,
                     is_in_window && step.kind == OP_EVENT ? &sites[step.op - iterator.ops] : NULL);
        if (!is_in_window || (is_buffer_full(walker) && step.kind != OP_OPEN_AT_START))
            flush_rows(walker);
        if (!is_in_window)
            break;
        if (op_is_push(step.kind) &&
            chunk_iterator_get_depth(&iterator, &step) > walker->calls->len)
            push_call(walker, g_array_index(chunk->functions, uint64_t, step.function), &step,
                      step.kind == OP_CALL ? &sites[step.op - iterator.ops] : NULL);
        else if (op_is_pop(step.kind) && step.kind != OP_OPEN_AT_END)
            pop_call(
                walker, &step,
                format_return_value(sites, &iterator, &step, walker->request->format_return_value));
        else if (step.kind == OP_OPEN_AT_END)
            break;
    }
    if (!chunk_iterator_end(&iterator))
        report_damaged_chunk(walker->scope.selection->trace,
                             &g_array_index(walker->refs, struct chunk_ref, walker->position),
                             "inconsistent columns");
    return is_in_window;
}

static void log_thread(struct walker *walker, size_t chunks_before, size_t all_chunks)
{
    const struct selection *selection = walker->scope.selection;
    uint64_t now_ns = 0;
    for (size_t i = 0; i < walker->refs->len && !walker->is_stopped; i++) {
        const struct chunk_ref *ref = &g_array_index(walker->refs, struct chunk_ref, i);
        report_progress(selection->trace, chunks_before + i, all_chunks);
        if (ref->start_ns >= selection->window.to_ns)
            break;
        g_autoptr(Chunk) chunk = load_chunk(selection, ref);
        if (!chunk)
            continue;
        size_t open_count = count_continued_calls(chunk, (struct open_call *)walker->calls->data,
                                                  walker->calls->len);
        while (walker->calls->len > open_count)
            pop_call(walker, &(struct step){OP_TRUNCATED, .time_ns = now_ns}, NULL);
        walker->position = i;
        now_ns = chunk->end_ns;
        if (!log_chunk(walker, chunk))
            break;
    }
    flush_rows(walker);
    g_array_set_size(walker->calls, 0);
    g_array_set_size(walker->levels, 1);
}

void for_each_logged_call(struct scope scope, const struct call_log_request *request)
{
    report_unstored_chunks(scope.selection, find_unstored(scope.selection, false));
    struct selection open_ended = *scope.selection;
    open_ended.window.to_ns = WINDOW_ALL.to_ns;
    g_autoptr(GArray) all = list_chunks(&open_ended);
    sort_chunks_by_thread(all);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct call_row));
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct open_call));
    g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(struct level));
    g_array_set_clear_func(rows, clear_row);
    g_array_set_clear_func(calls, clear_call);
    g_array_append_vals(levels, &(struct level){NO_ROW, NO_ROW, 0}, 1);
    struct walker walker = {scope, request, .rows = rows, .calls = calls, .levels = levels};
    for (size_t position = 0; position < all->len && !walker.is_stopped;) {
        g_autoptr(GArray) refs = take_next_thread_chunks(all, &position);
        walker.refs = refs;
        walker.has_checked_start = false;
        get_level(&walker, 0)->previous_child = NO_ROW;
        log_thread(&walker, position - refs->len, all->len);
    }
    report_progress(scope.selection->trace, 1, 1);
}
