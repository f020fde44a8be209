#include "schema/reader/find_calls.h"

#include "schema/reader/totals.h"

struct search_state {
    const struct selection *selection;
    struct call_search search;
    _Atomic uint64_t floor_ns; /* the minimum duration of a candidate; rises as `found` fills */
    GArray *found;             /* under the trace's lock */
};

int compare_slowest_first(const void *left, const void *right)
{
    const struct found_call *a = left, *b = right;
    if (a->duration_ns != b->duration_ns)
        return a->duration_ns > b->duration_ns ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    int64_t first = a->thread ? a->thread->id : 0, second = b->thread ? b->thread->id : 0;
    if (first != second)
        return first < second ? -1 : 1;
    /* An untimed call and its callee can have the same estimated times. */
    return (a->function > b->function) - (a->function < b->function);
}

static GArray *keep_slowest_calls(GArray *calls, size_t count)
{
    g_array_sort(calls, compare_slowest_first);
    return g_array_set_size(calls, MIN(calls->len, count));
}

static void add_candidate(struct search_state *state, struct found_call call)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&state->selection->trace->lock);
    size_t count = state->search.count;
    g_array_append_val(state->found, call);
    if (state->found->len >= 2 * count) {
        keep_slowest_calls(state->found, count);
        state->floor_ns = g_array_index(state->found, struct found_call, count - 1).duration_ns;
    }
}

static bool search_chunk(void *data, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct search_state *state = data;
    const struct call_search search = state->search;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    g_autofree bool *selected = g_new(bool, chunk->functions->len + 1);
    for (size_t i = 0; i < chunk->functions->len; i++)
        selected[i] = selection_has_function(state->selection, keys[i]);
    struct chunk_iterator iterator =
        chunk_iterator_begin(chunk, (struct window){0, UINT64_MAX}, false);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        uint64_t ns;
        if (op_is_call_end(step.kind) && selected[step.function] && step_get_latency(&step, &ns) &&
            ns >= state->floor_ns && ns <= search.max_ns &&
            (!search.start_ns || step.frame->start_ns == search.start_ns) &&
            (search.includes_all_estimates ||
             is_rankable_latency(ns, step_get_latency_error(&step))) &&
            window_contains_time(state->selection->window, step.time_ns) &&
            (!search.max_depth || chunk_iterator_get_depth(&iterator, &step) <= search.max_depth))
            add_candidate(state, make_found_call(&iterator, &step, ref->thread));
    }
    return chunk_iterator_end(&iterator);
}

GArray *search_chunks(const struct selection *selection, const GArray *refs,
                      struct call_search search)
{
    struct search_state state = {selection, search, search.min_ns,
                                 g_array_new(FALSE, FALSE, sizeof(struct found_call))};
    scan_chunks(selection, refs, &(struct visitor){.visit = search_chunk}, &state);
    return keep_slowest_calls(state.found, search.count);
}

static GArray *list_summarized_calls(const struct selection *selection,
                                     const struct summary *summary, struct call_search search,
                                     uint64_t *unlisted_ns)
{
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->threads->len; i++) {
        struct thread *thread = selection->threads->pdata[i];
        g_hash_table_insert(threads, (void *)thread->id, thread);
    }
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(struct found_call));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        if (entry->slow_count == SUMMARY_SLOWEST &&
            function_summary_get_timed_calls(entry) + entry->estimated_calls > entry->slow_count)
            *unlisted_ns = MAX(*unlisted_ns, entry->slow_floor_ns + 1);
        if (search.includes_all_estimates && entry->estimated_calls)
            *unlisted_ns = UINT64_MAX;
        for (uint32_t i = 0; i < entry->slow_count; i++) {
            struct slow_call slow = entry->slowest[i];
            struct found_call call = {
                entry->function,  slow.start_ns,
                slow.duration_ns, g_hash_table_lookup(threads, (void *)slow.thread),
                slow.error_ns,    slow.states,
                slow.has_states};
            if (call.duration_ns >= search.min_ns)
                g_array_append_val(calls, call);
        }
    }
    return calls;
}

/* Returns a duration that at least `count` calls reach, according to the histograms, or 0. */
static uint64_t get_duration_at_rank(const struct summary *summary, size_t count)
{
    struct histogram all = summary_merge_latencies(summary);
    uint32_t index = all.length;
    uint64_t call_count = 0;
    while (index && call_count < count)
        call_count += all.counts[--index];
    uint64_t ns = call_count < count ? 0 : histogram_get_bucket_minimum(all.first + index);
    histogram_clear(&all);
    return ns;
}

void remove_listed_calls(GArray *calls, const GArray *listed)
{
    for (size_t i = calls->len; listed->len && i--;)
        if (bsearch(&g_array_index(calls, struct found_call, i), listed->data, listed->len,
                    sizeof(struct found_call), compare_slowest_first))
            g_array_remove_index_fast(calls, i);
}

GArray *find_slowest_calls(const struct selection *selection, const struct summary *summary,
                           struct call_search search)
{
    uint64_t unlisted_ns = 0; /* the calls that the summary does not list took less */
    g_autoptr(GArray) listed = list_summarized_calls(selection, summary, search, &unlisted_ns);
    /* A widened summary also ranks calls that finish outside the window. */
    bool has_window = selection->window.from_ns || selection->window.to_ns < WINDOW_ALL.to_ns;
    bool is_widened = !search.max_depth && has_window && find_unstored(selection, true).chunks;
    if (is_widened) {
        g_autoptr(Summary) clipped = summarize_slow_calls(selection);
        g_array_unref(listed);
        listed = list_summarized_calls(selection, clipped, search, &unlisted_ns);
    }
    keep_slowest_calls(listed, search.count);
    bool is_complete =
        search.count <= SUMMARY_SLOWEST && (!is_widened || listed->len == search.count);
    if (is_complete || unlisted_ns <= search.min_ns)
        return g_steal_pointer(&listed);

    if (!is_widened)
        search.min_ns = MAX(search.min_ns, get_duration_at_rank(summary, search.count));
    search.max_ns = UINT64_MAX;
    g_autoptr(GArray) refs = require_chunks(selection);
    GArray *found = search_chunks(selection, refs, search);
    /* The summary also lists calls whose chunks have been deleted. */
    remove_listed_calls(listed, found);
    return keep_slowest_calls(g_array_append_vals(found, listed->data, listed->len), search.count);
}

bool find_call_by_start(const struct selection *selection, const struct thread *thread,
                        uint64_t start_ns, struct found_call *call)
{
    struct selection from_start = *selection;
    from_start.window = (struct window){start_ns, WINDOW_ALL.to_ns};
    struct call_search search = {1, .max_ns = UINT64_MAX, .start_ns = start_ns,
                                 .includes_all_estimates = true};
    g_autoptr(GArray) refs = list_chunks(&from_start);
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    /* The batches double in size, because most calls end within a few chunks. */
    for (size_t position = 0, batch_size = 2; position < refs->len; batch_size *= 2) {
        for (g_array_set_size(batch, 0); position < refs->len && batch->len < batch_size;
             position++)
            if (g_array_index(refs, struct chunk_ref, position).thread == thread)
                g_array_append_val(batch, g_array_index(refs, struct chunk_ref, position));
        g_autoptr(GArray) calls = search_chunks(&from_start, batch, search);
        if (calls->len) {
            *call = g_array_index(calls, struct found_call, 0);
            return true;
        }
    }
    return false;
}

GArray *list_chunks_of_calls(const struct selection *selection, const GArray *calls)
{
    struct selection hull = *selection;
    hull.window = (struct window){WINDOW_ALL.to_ns, 0};
    for (size_t i = 0; i < calls->len; i++) {
        struct window window = get_call_window(&g_array_index(calls, struct found_call, i));
        hull.window = (struct window){MIN(hull.window.from_ns, window.from_ns),
                                      MAX(hull.window.to_ns, window.to_ns)};
    }
    GArray *refs = list_chunks(&hull);
    size_t kept_count = 0;
    for (size_t i = 0; i < refs->len; i++) {
        struct chunk_ref ref = g_array_index(refs, struct chunk_ref, i);
        bool is_needed = false;
        for (size_t k = 0; k < calls->len && !is_needed; k++) {
            const struct found_call *call = &g_array_index(calls, struct found_call, k);
            is_needed = call->thread == ref.thread &&
                        window_overlaps_interval(get_call_window(call), ref.start_ns, ref.end_ns);
        }
        if (is_needed)
            g_array_index(refs, struct chunk_ref, kept_count++) = ref;
    }
    return g_array_set_size(refs, kept_count);
}
