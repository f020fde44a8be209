#include "cli/export/call_tracks.h"

#include "cli/export/state_track.h"
#include "schema/analysis/base/events.h"
#include "schema/analysis/calls/estimates.h"

/* A function's items on one track of the current thread. */
struct encoded_function {
    char *name;
    const char *category;
    GString *items[2];      /* ITEM_BEGIN and ITEM_END */
    GString *estimated_end; /* ITEM_END with `is_estimate`; empty until it is needed */
    uint32_t track_index;   /* in the thread's track_stack */
};

/* A frame that is shown if it lasts long enough. */
struct slice {
    struct encoded_function *function;
    uint64_t start_ns;
    bool is_estimate;         /* its start or, once it has ended, its end is */
    GString *encoded_begin;   /* if it has values, and the format does not defer them */
    GString *deferred_values; /* if it has values, and the format defers them */
};

struct call_tracks {
    struct track_writer *writer;
    const struct thread *thread;
    struct annotation_tracks *annotations;
    struct state_track *states;
    struct track_stack *stack; /* the thread's own track is the first */
    bool has_noted_estimates;
    GHashTable *functions;               /* key -> struct encoded_function */
    struct slice *slices;                /* outermost first */
    uint32_t slice_capacity, open_count; /* of `slices` */
    uint32_t written_count;              /* open slices whose begin is written */
    uint32_t carried_count; /* open slices that the current chunk lists as open at its start */
    uint64_t now_ns;
};

static void free_encoded_function(void *data)
{
    struct encoded_function *function = data;
    g_free(function->name);
    g_string_free(function->items[ITEM_BEGIN], TRUE);
    g_string_free(function->items[ITEM_END], TRUE);
    g_string_free(function->estimated_end, TRUE);
    g_free(function);
}

static struct item make_call_item(struct call_tracks *calls, enum item_kind kind,
                                  const struct encoded_function *function, uint32_t level)
{
    return (struct item){kind, get_track(calls->writer, calls->stack, level), function->name,
                         function->category, .is_call = true};
}

/* The item that ends the open slice at `level`, without values. */
static struct item make_end_item(struct call_tracks *calls, enum item_kind kind, uint32_t level)
{
    const struct slice *slice = &calls->slices[level];
    struct item item = make_call_item(calls, kind, slice->function, level);
    item.is_estimate = slice->is_estimate;
    if (item.is_estimate && !calls->has_noted_estimates) {
        add_estimate_note(calls->writer->query->trace);
        calls->has_noted_estimates = true;
    }
    return item;
}

static void encode_function(struct call_tracks *calls, struct encoded_function *function,
                            uint32_t level)
{
    function->track_index = level / TRACK_MAX_DEPTH;
    g_string_truncate(function->estimated_end, 0);
    for (enum item_kind kind = ITEM_BEGIN; kind <= ITEM_END; kind++)
        encode_item(calls->writer, make_call_item(calls, kind, function, level),
                    function->items[kind]);
}

static struct encoded_function *get_encoded_function(struct call_tracks *calls, uint64_t key)
{
    struct encoded_function *function = g_hash_table_lookup(calls->functions, (void *)key);
    if (function)
        return function;
    struct catalog *catalog = calls->writer->query->catalog;
    struct function *entry = catalog_get_function(catalog, key);
    function = g_new(struct encoded_function, 1);
    *function = (struct encoded_function){
        .name = g_utf8_make_valid(function_get_label(catalog, entry), -1),
        .category = entry->is_library ? "library" : NULL,
        .items = {g_string_new(NULL), g_string_new(NULL)},
        .estimated_end = g_string_new(NULL),
    };
    encode_function(calls, function, 0);
    g_hash_table_insert(calls->functions, (void *)key, function);
    return function;
}

/* Returns the encoding, without values, of the begin or end of the open slice at `level`. */
static inline const GString *get_encoded_item(struct call_tracks *calls, enum item_kind kind,
                                              uint32_t level)
{
    struct encoded_function *function = calls->slices[level].function;
    if (G_UNLIKELY(function->track_index != level / TRACK_MAX_DEPTH))
        encode_function(calls, function, level);
    if (kind == ITEM_BEGIN || !calls->slices[level].is_estimate)
        return function->items[kind];
    if (G_UNLIKELY(!function->estimated_end->len))
        encode_item(calls->writer, make_end_item(calls, kind, level), function->estimated_end);
    return function->estimated_end;
}

static inline bool has_values(const struct site *site)
{
    return site && site->layout->n_fields;
}

static void save_begin_values(struct call_tracks *calls, uint32_t level, const struct site *site,
                              const uint64_t *words)
{
    struct slice *slice = &calls->slices[level];
    struct item item = make_call_item(calls, ITEM_BEGIN, slice->function, level);
    item.site = site;
    item.words = words;
    if (calls->writer->format->defer_values)
        calls->writer->format->defer_values(&item, slice->deferred_values = g_string_new(NULL));
    else
        slice->encoded_begin = encode_item(calls->writer, item, g_string_new(NULL));
}

static void add_call_item(struct call_tracks *calls, enum item_kind kind, uint32_t level,
                          const struct site *site, const uint64_t *words, uint64_t time_ns)
{
    const struct slice *slice = &calls->slices[level];
    struct item item = make_end_item(calls, kind, level);
    item.site = has_values(site) ? site : NULL;
    item.words = words;
    item.deferred_values = slice->deferred_values;
    add_item(calls->writer, item, time_ns);
}

/* Writes the begin of the outermost open slice that has none yet. */
static inline void write_next_begin(struct call_tracks *calls)
{
    uint32_t level = calls->written_count++;
    const struct slice *slice = &calls->slices[level];
    write_item(calls->writer,
               slice->encoded_begin ? slice->encoded_begin
                                    : get_encoded_item(calls, ITEM_BEGIN, level),
               MAX(slice->start_ns, calls->writer->window.from_ns));
}

/* Writes the slice at `level`, whose duration is 0, as an instant. Callers that also start at
 * `time_ns` stay pending, because their duration may be 0 too. */
static void add_instant_call(struct call_tracks *calls, uint32_t level, const struct site *site,
                             const uint64_t *words, uint64_t time_ns)
{
    while (MAX(calls->slices[calls->written_count].start_ns, calls->writer->window.from_ns) <
           time_ns)
        write_next_begin(calls);
    add_call_item(calls, ITEM_INSTANT, level, site, words, time_ns);
}

/* A slice's begin waits until it, or one inside it, has ended and is known to be long enough. */
static inline void end_slice(struct call_tracks *calls, const struct site *site,
                             const uint64_t *words)
{
    uint32_t count = calls->open_count--;
    struct slice *last = &calls->slices[count - 1];
    uint64_t start_ns = MAX(last->start_ns, calls->writer->window.from_ns);
    uint64_t end_ns = MIN(calls->now_ns, calls->writer->window.to_ns);
    bool is_long_enough = calls->written_count == count ||
                          end_ns >= start_ns + calls->writer->query->options->min_duration_ns;
    if (G_UNLIKELY(end_ns == start_ns) && is_long_enough && calls->written_count < count &&
        calls->writer->format->writes_empty_calls_as_instants) {
        add_instant_call(calls, count - 1, site, words, end_ns);
    } else if (is_long_enough) {
        while (calls->written_count < count)
            write_next_begin(calls);
        calls->written_count--;
        if (G_UNLIKELY(has_values(site) || last->deferred_values))
            add_call_item(calls, ITEM_END, count - 1, site, words, end_ns);
        else
            write_item(calls->writer, get_encoded_item(calls, ITEM_END, count - 1), end_ns);
    }
    if (G_UNLIKELY(last->encoded_begin))
        g_string_free(last->encoded_begin, TRUE);
    if (G_UNLIKELY(last->deferred_values))
        g_string_free(last->deferred_values, TRUE);
}

static void end_slices(struct call_tracks *calls, uint32_t kept)
{
    while (calls->open_count > kept)
        end_slice(calls, NULL, NULL);
}

/* A frame's `user` is its depth below the outermost selected call, or 0 outside one. */
static inline bool is_call_exported(const struct call_tracks *calls,
                                    const struct iterator_frame *frame)
{
    uint32_t max_depth = calls->writer->query->options->depth;
    return frame->user && (!max_depth || frame->user <= max_depth);
}

ITERATOR_INLINE void begin_slice(struct call_tracks *calls, struct encoded_function *function,
                                 const struct step *step, const struct site *site)
{
    if (step->kind == OP_OPEN_AT_START) {
        uint32_t index = calls->carried_count++;
        if (index < calls->open_count && calls->slices[index].function == function)
            return;
        end_slices(calls, index);
    }
    if (G_UNLIKELY(calls->open_count == calls->slice_capacity)) {
        calls->slice_capacity = 2 * calls->slice_capacity + 64;
        calls->slices = g_renew(struct slice, calls->slices, calls->slice_capacity);
    }
    uint32_t level = calls->open_count++;
    calls->slices[level] =
        (struct slice){.function = function,
                       .start_ns = step->time_ns,
                       .is_estimate = step->error_ns || step->frame->start_error_ns};
    if (G_UNLIKELY(has_values(site)))
        save_begin_values(calls, level, site, step->words);
}

static bool add_chunk(struct call_tracks *calls, const struct chunk *chunk)
{
    const struct selection *selection = calls->writer->query->selection;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    g_autofree struct site *sites = chunk_resolve_sites(calls->writer->query->catalog, chunk);
    g_autofree struct encoded_function **functions =
        g_new0(struct encoded_function *, chunk->functions->len);
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    calls->carried_count = 0;
    /* With selected functions, states are shown only in their calls: from this time, if one is
     * open. */
    uint64_t states_from_ns = selection->functions ? UINT64_MAX : 0;
    for (struct step step; chunk_iterator_next(&iterator, &step) && step.kind != OP_OPEN_AT_END;) {
        if (G_UNLIKELY((calls->now_ns = step.time_ns) >= calls->writer->window.to_ns))
            break;
        const struct site *site = step.op ? &sites[step.op - iterator.ops] : NULL;
        if (op_is_push(step.kind)) {
            uint32_t depth = step.frame[-1].user;
            if (depth) {
                step.frame->user = depth + 1;
            } else if (selection_has_function(selection, keys[step.function])) {
                step.frame->user = 1;
                states_from_ns = MIN(states_from_ns, step.time_ns);
            }
            if (!is_call_exported(calls, step.frame))
                continue;
            if (G_UNLIKELY(!functions[step.function]))
                functions[step.function] = get_encoded_function(calls, keys[step.function]);
            begin_slice(calls, functions[step.function], &step, site);
        } else if (op_is_pop(step.kind)) {
            if (!is_call_exported(calls, step.frame))
                continue;
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): its push began a slice */
            calls->slices[calls->open_count - 1].is_estimate |= step.error_ns > 0;
            end_slice(calls, site, step.words);
            if (G_UNLIKELY(step.frame->user == 1) && selection->functions) {
                state_track_add(calls->states, chunk,
                                (struct window){states_from_ns, step.time_ns});
                states_from_ns = UINT64_MAX;
            }
        } else if (step.kind == OP_EVENT && site && site->layout->timed &&
                   site_is_annotation(site) && step.time_ns >= calls->writer->window.from_ns &&
                   (step.frame->user || !selection->functions)) {
            annotation_tracks_add(calls->annotations,
                                  &(struct annotation_event){calls->thread, site, step.words,
                                                             step.time_ns, calls->stack,
                                                             calls->open_count});
        }
    }
    state_track_add(calls->states, chunk, (struct window){states_from_ns, chunk->end_ns});
    return chunk_iterator_end(&iterator);
}

void add_thread_tracks(struct track_writer *writer, struct annotation_tracks *annotations,
                       const GArray *refs, size_t chunks_before, size_t all_chunks)
{
    const struct selection *selection = writer->query->selection;
    const struct chunk_ref *all = (const struct chunk_ref *)refs->data, *previous = NULL;
    const struct thread *thread = all->thread;
    const struct track *track = get_thread_track(writer, thread);
    g_autoptr(GHashTable) functions =
        g_hash_table_new_full(NULL, NULL, NULL, free_encoded_function);
    struct call_tracks calls = {
        .writer = writer,
        .thread = thread,
        .annotations = annotations,
        .states = state_track_begin(writer, thread),
        .stack = create_track_stack(*track, TRACK_DEEP_CALLS, thread->name),
        .functions = functions,
    };
    g_ptr_array_add(calls.stack->tracks, g_memdup2(track, sizeof *track));
    for (size_t i = 0; i < refs->len && !writer->is_stopped; i++) {
        report_progress(selection->trace, chunks_before + i, all_chunks);
        g_autoptr(Chunk) chunk = load_chunk(selection, &all[i]);
        if (!chunk)
            continue;
        if (previous && (previous->sequence + 1 != all[i].sequence || !chunk->stack->len))
            end_slices(&calls, 0);
        previous = &all[i];
        if (!add_chunk(&calls, chunk)) {
            report_damaged_chunk(selection->trace, previous, "inconsistent columns");
            end_slices(&calls, 0);
        }
    }
    end_slices(&calls, 0);
    annotation_tracks_end_thread(annotations, MIN(calls.now_ns, writer->window.to_ns));
    state_track_finish(calls.states);
    free_track_stack(calls.stack);
    g_free(calls.slices);
}
