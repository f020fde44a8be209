/* A call's duration is known only at its end, so each chunk is iterated twice: to find the slices
 * that are needed, and to profile those. A call that begins in an earlier chunk, or was suspended,
 * has several slices. It is deferred to a second scan, which reads only the chunks of such calls.
 */
#include "schema/analysis/calls/profile_scan.h"

/* The chunks between two second scans, which bounds the number of deferred calls. */
enum { BATCH_CHUNK_COUNT = 64 };

struct deferred_call {
    struct call_profile *profile;
    uint32_t same_start_depth; /* as in struct open_slice */
};

struct profile_scan {
    struct scope scope;
    profile_visitor *visit;
    void *data;
    bool is_second_scan;
    GMutex lock;
    GHashTable *deferred_calls; /* a set of struct deferred_call */
};

/* A needed slice. */
struct open_slice {
    uint64_t call_start_ns, start_ns;
    uint32_t depth;
    uint32_t first_entry;
    /* `depth` if the caller has the same start time, as recursive untimed calls can; else 0. */
    uint32_t same_start_depth;
    enum op_kind push;
};

/* The `function` and `caller` of `edge` are indexes into chunk.functions, and its `depth` counts
 * from the bottom of the stack. */
struct edge_entry {
    struct profile_edge edge;
    uint32_t previous_entry; /* with the same function, or 0 */
};

struct function_slot {
    uint32_t last_entry;      /* or 0 */
    uint32_t innermost_depth; /* of its open calls, or 0; a frame's `user` has the previous value */
    bool is_selected;
};

struct chunk_scan {
    struct profile_scan *scan;
    const struct chunk_ref *ref;
    const uint64_t *keys;
    struct function_slot *slots; /* by function */
    GArray *slices;              /* struct open_slice, outermost first */
    /* struct edge_entry: one unused entry, and then the edges of each of `slices`. */
    GArray *entries;
    GArray *closed_edges; /* struct profile_edge, as in `entries`, of the last closed slice */
    struct call_profile *profile; /* the same edges with keys, if that slice is needed */
};

static guint hash_deferred_call(const void *key)
{
    const struct deferred_call *deferred = key;
    return g_int64_hash(&deferred->profile->call.start_ns) + deferred->same_start_depth;
}

static gboolean is_same_deferred_call(const void *left, const void *right)
{
    const struct deferred_call *a = left, *b = right;
    const struct found_call *first = &a->profile->call, *second = &b->profile->call;
    return first->start_ns == second->start_ns && first->thread == second->thread &&
           first->function == second->function && a->same_start_depth == b->same_start_depth;
}

static void free_deferred_call(void *deferred)
{
    call_profile_free(((struct deferred_call *)deferred)->profile);
    g_free(deferred);
}

static struct open_slice *get_innermost_slice(const struct chunk_scan *state)
{
    GArray *slices = state->slices;
    return slices->len ? &g_array_index(slices, struct open_slice, slices->len - 1) : NULL;
}

static struct edge_entry *get_entry(const struct chunk_scan *state, uint32_t index)
{
    return &g_array_index(state->entries, struct edge_entry, index);
}

/* Returns the edge of the innermost slice, and creates it if there is none. Returns null if `depth`
 * is beyond scope.max_depth. */
static struct profile_edge *get_edge(struct chunk_scan *state, const struct open_slice *slice,
                                     uint32_t function, uint32_t caller, uint32_t depth)
{
    uint32_t max_depth = state->scan->scope.max_depth;
    if (max_depth && depth - slice->depth >= max_depth)
        return NULL;
    struct function_slot *slot = &state->slots[function];
    uint32_t index = slot->last_entry;
    while (index >= slice->first_entry && get_entry(state, index)->edge.caller != caller)
        index = get_entry(state, index)->previous_entry;
    if (index < slice->first_entry) {
        struct edge_entry entry = {{.function = function, .caller = caller, .depth = depth},
                                   slot->last_entry};
        index = slot->last_entry = state->entries->len;
        g_array_append_val(state->entries, entry);
    }
    return &get_entry(state, index)->edge;
}

/* Whether no call of `function` is open inside `slice`, so that a total is not counted twice. */
static bool is_outermost(const struct chunk_scan *state, const struct open_slice *slice,
                         uint32_t function)
{
    return state->slots[function].innermost_depth < slice->depth;
}

/* As profile_edge_add, but with no work for the states that most steps lack. */
static void add_pop(struct chunk_scan *state, const struct open_slice *slice,
                    const struct step *step, uint32_t depth)
{
    struct profile_edge *edge =
        get_edge(state, slice, step->function, step->frame[-1].function, depth);
    if (!edge)
        return;
    bool includes_callees = depth - slice->depth + 1 == state->scan->scope.max_depth;
    edge->depth = MIN(edge->depth, depth);
    edge->self_ns += includes_callees ? step->total_ns : step->self_ns;
    if (step->states)
        thread_states_add(&edge->states.self,
                          includes_callees ? &step->states->total : &step->states->self);
    if (!is_outermost(state, slice, step->function))
        return;
    edge->total_ns += step->total_ns;
    edge->has_untimed_calls |= step_get_latency_error(step) != 0;
    edge->is_estimate |=
        step->estimated_total_ns || step->estimated_self_ns || step->has_subtracted_cost;
    if (step->states)
        thread_states_add(&edge->states.total, &step->states->total);
}

/* Copies the edges of `slice`, the innermost, to state->profile. */
static void fill_profile(struct chunk_scan *state, const struct open_slice *slice)
{
    g_array_set_size(state->profile->edges, 0);
    for (uint32_t i = slice->first_entry; i < state->entries->len; i++) {
        struct profile_edge edge = get_entry(state, i)->edge;
        edge.depth -= slice->depth - 1;
        edge.function = state->keys[edge.function];
        edge.caller = edge.depth == 1 ? 0 : state->keys[edge.caller];
        g_array_append_val(state->profile->edges, edge);
    }
}

static bool is_requested_call(const struct profile_scan *scan, const struct step *step)
{
    uint64_t latency_ns;
    return step_get_latency(step, &latency_ns) && latency_ns >= scan->scope.min_duration_ns &&
           is_rankable_latency(latency_ns, step_get_latency_error(step)) &&
           window_contains_time(scan->scope.selection->window, step->time_ns);
}

/* Visits or defers state->profile->call, which `slice` finishes. */
static void add_finished_call(struct chunk_scan *state, const struct open_slice *slice)
{
    struct profile_scan *scan = state->scan;
    if (slice->push == OP_CALL) {
        fill_profile(state, slice);
        call_profile_compact(state->profile);
        state->profile->stored_ns = state->profile->call.duration_ns;
        scan->visit(state->profile, scan->data);
        return;
    }
    struct deferred_call deferred = {call_profile_new(&state->profile->call),
                                     slice->same_start_depth};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scan->lock);
    g_hash_table_add(scan->deferred_calls, g_memdup2(&deferred, sizeof deferred));
}

/* Adds `slice`, which `pop` ends, to the profile of its call if that is deferred. */
static void add_deferred_slice(struct chunk_scan *state, const struct open_slice *slice,
                               const struct step *pop)
{
    state->profile->call = (struct found_call){.function = state->keys[pop->function],
                                               .start_ns = slice->call_start_ns,
                                               .thread = state->ref->thread};
    const struct deferred_call *deferred =
        g_hash_table_lookup(state->scan->deferred_calls,
                            &(struct deferred_call){state->profile, slice->same_start_depth});
    if (!deferred)
        return;
    fill_profile(state, slice);
    struct call_profile *profile = deferred->profile;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&state->scan->lock);
    g_array_append_vals(profile->edges, state->profile->edges->data, state->profile->edges->len);
    call_profile_compact(profile);
    profile->stored_ns += pop->time_ns - slice->start_ns;
    profile->was_suspended |= slice->push == OP_RESUME;
}

/* Removes the innermost slice, and adds its edges to the slice around it. */
static void close_slice(struct chunk_scan *state)
{
    uint32_t first_entry = get_innermost_slice(state)->first_entry;
    g_array_set_size(state->slices, state->slices->len - 1);
    const struct open_slice *outer = get_innermost_slice(state);
    g_array_set_size(state->closed_edges, 0);
    for (uint32_t i = state->entries->len; i-- > first_entry;) {
        const struct edge_entry *entry = get_entry(state, i);
        state->slots[entry->edge.function].last_entry = entry->previous_entry;
        if (outer)
            g_array_append_val(state->closed_edges, entry->edge);
    }
    g_array_set_size(state->entries, first_entry);
    for (size_t i = 0; outer && i < state->closed_edges->len; i++) {
        const struct profile_edge *from =
            &g_array_index(state->closed_edges, struct profile_edge, i);
        struct profile_edge *into =
            get_edge(state, outer, from->function, from->caller, from->depth);
        if (into)
            profile_edge_add(into, from, is_outermost(state, outer, from->function));
    }
}

static void open_slice(struct chunk_scan *state, const struct step *push, uint32_t depth)
{
    struct open_slice slice = {
        .call_start_ns = push->frame->start_ns,
        .start_ns = push->time_ns,
        .depth = depth,
        .first_entry = state->entries->len,
        .same_start_depth = push->frame[-1].start_ns == push->frame->start_ns ? depth : 0,
        .push = push->kind,
    };
    g_array_append_val(state->slices, slice);
}

static int compare_push_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Appends the needed slices to `push_numbers` in ascending order. The pushes of selected functions
 * are numbered from 0. Returns false if the chunk is damaged. */
static bool find_needed_slices(const struct chunk_scan *state, const struct chunk *chunk,
                               GArray *push_numbers)
{
    uint32_t push_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind) && state->slots[step.function].is_selected) {
            step.frame->user = push_count++ << 1 | (step.kind != OP_CALL);
        } else if (op_is_pop(step.kind) && state->slots[step.function].is_selected) {
            bool is_partial = step.frame->user & 1 || !op_is_call_end(step.kind);
            if (state->scan->is_second_scan ? is_partial : is_requested_call(state->scan, &step))
                g_array_append_vals(push_numbers, &(uint32_t){step.frame->user >> 1}, 1);
        }
    }
    g_array_sort(push_numbers, compare_push_numbers);
    return chunk_iterator_end(&iterator);
}

static void profile_slices(struct chunk_scan *state, const struct chunk *chunk,
                           const GArray *push_numbers)
{
    const uint32_t *next_number = (const uint32_t *)push_numbers->data;
    const uint32_t *numbers_end = next_number + push_numbers->len;
    uint32_t push_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    chunk_iterator_disable_points(&iterator);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind)) {
            struct function_slot *slot = &state->slots[step.function];
            uint32_t depth = chunk_iterator_get_depth(&iterator, &step);
            if (slot->is_selected && next_number < numbers_end && push_count++ == *next_number) {
                next_number++;
                open_slice(state, &step, depth);
            }
            if (state->slices->len) {
                step.frame->user = slot->innermost_depth;
                slot->innermost_depth = depth;
            }
        } else if (op_is_pop(step.kind) && state->slices->len) {
            const struct open_slice *slice = get_innermost_slice(state);
            uint32_t depth = chunk_iterator_get_depth(&iterator, &step);
            state->slots[step.function].innermost_depth = step.frame->user;
            add_pop(state, slice, &step, depth);
            if (depth != slice->depth)
                continue;
            if (state->scan->is_second_scan) {
                add_deferred_slice(state, slice, &step);
            } else {
                state->profile->call = make_found_call(&iterator, &step, state->ref->thread);
                add_finished_call(state, slice);
            }
            close_slice(state);
            if (next_number == numbers_end && !state->slices->len)
                break;
        }
    }
    chunk_iterator_end(&iterator);
}

static bool scan_chunk(void *data, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct profile_scan *scan = data;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    g_autofree struct function_slot *slots =
        g_new0(struct function_slot, chunk->functions->len + 1);
    for (size_t i = 0; i < chunk->functions->len; i++)
        slots[i].is_selected = selection_has_function(scan->scope.selection, keys[i]);
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct open_slice));
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct edge_entry));
    g_autoptr(GArray) closed_edges = g_array_new(FALSE, FALSE, sizeof(struct profile_edge));
    g_autoptr(CallProfile) profile = call_profile_new(&(struct found_call){});
    g_array_set_size(entries, 1);
    struct chunk_scan state = {scan, ref, keys, slots, slices, entries, closed_edges, profile};
    g_autoptr(GArray) push_numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool is_valid = find_needed_slices(&state, chunk, push_numbers);
    if (push_numbers->len)
        profile_slices(&state, chunk, push_numbers);
    return is_valid;
}

/* Runs the second scan, and visits and removes all deferred calls. */
static void visit_deferred_calls(struct profile_scan *scan)
{
    g_autoptr(GList) deferred_calls = g_hash_table_get_keys(scan->deferred_calls);
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct found_call));
    for (const GList *link = deferred_calls; link; link = link->next)
        g_array_append_val(calls, ((struct deferred_call *)link->data)->profile->call);
    g_autoptr(GArray) refs = list_chunks_of_calls(scan->scope.selection, calls);
    scan->is_second_scan = true;
    scan_chunks(scan->scope.selection, refs, &(struct visitor){.visit = scan_chunk}, scan);
    scan->is_second_scan = false;
    for (const GList *link = deferred_calls; link; link = link->next)
        scan->visit(((struct deferred_call *)link->data)->profile, scan->data);
    g_hash_table_remove_all(scan->deferred_calls);
}

void scan_call_profiles(struct scope scope, profile_visitor *visit, void *data)
{
    g_autoptr(GHashTable) deferred_calls =
        g_hash_table_new_full(hash_deferred_call, is_same_deferred_call, free_deferred_call, NULL);
    struct profile_scan scan = {scope, visit, data, .deferred_calls = deferred_calls};
    g_mutex_init(&scan.lock);
    g_autoptr(GArray) refs = require_chunks(scope.selection);
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    /* Each scan would report its own progress, from 0 to 1. */
    struct trace *trace = scope.selection->trace;
    typeof(trace->on_progress) on_progress = trace->on_progress;
    for (size_t first = 0; first < refs->len; first += batch->len) {
        g_array_append_vals(g_array_set_size(batch, 0),
                            &g_array_index(refs, struct chunk_ref, first),
                            MIN(BATCH_CHUNK_COUNT, refs->len - first));
        trace->on_progress = NULL;
        scan_chunks(scope.selection, batch, &(struct visitor){.visit = scan_chunk}, &scan);
        if (g_hash_table_size(deferred_calls))
            visit_deferred_calls(&scan);
        trace->on_progress = on_progress;
        report_progress(trace, first + batch->len, refs->len);
    }
    g_mutex_clear(&scan.lock);
}
