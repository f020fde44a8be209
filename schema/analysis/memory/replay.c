#include "schema/analysis/memory/replay.h"

#include "schema/analysis/base/scope.h"

static struct replay *replay_new(const struct selection *selection, struct catalog *catalog,
                                 struct selection *whole)
{
    struct replay *replay = g_new0(struct replay, 1);
    replay->selection = selection;
    replay->memory_sites = memory_sites_new(selection, catalog);
    replay->stacks = stacks_new(catalog);
    replay->whole = whole;
    replay->refs = require_chunks(replay->whole);
    replay->timeline = timeline_new(replay->whole, replay->refs, true);
    return replay;
}

struct replay *replay_accesses(const struct selection *selection, struct catalog *catalog,
                               enum replay_detail detail)
{
    struct selection *whole = widen_to_processes(selection);
    whole->window.to_ns = selection->window.to_ns;
    struct replay *replay = replay_new(selection, catalog, whole);
    if (detail == WITH_OBJECTS) {
        replay->objects = objects_new(catalog, replay->stacks, globals_read(replay->memory_sites));
        replay->heap =
            heap_new(replay->stacks, replay->refs, objects_get_listener(replay->objects));
    }
    return replay;
}

struct replay *replay_heap(const struct selection *selection, struct catalog *catalog,
                           struct heap_listener listener)
{
    struct selection *whole = widen_to_processes(selection);
    exclude_sampled_processes(whole, "which blocks were freed");
    struct replay *replay = replay_new(selection, catalog, whole);
    replay->heap = heap_new(replay->stacks, replay->refs, listener);
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    g_clear_pointer(&replay->heap, heap_free);
    timeline_free(replay->timeline);
    g_array_unref(replay->refs);
    selection_free(replay->whole);
    objects_free(replay->objects);
    stacks_free(replay->stacks);
    memory_sites_free(replay->memory_sites);
    g_free(replay);
}

/* Per-chunk state, kept in the `user` of the timeline's cursor. */
struct chunk_state {
    uint64_t accesses; /* so far */
    struct packed_site memory_sites[];
};

static void enter_chunk(struct replay *replay, struct timeline_cursor *timeline_cursor)
{
    if (!timeline_cursor->user) {
        size_t size = timeline_cursor->chunk->ops->len * sizeof(struct packed_site);
        g_autofree struct packed_site *memory_sites =
            pack_chunk_sites(replay->memory_sites, timeline_cursor->chunk);
        struct chunk_state *state = timeline_cursor->user = g_malloc0(sizeof *state + size);
        memcpy(state->memory_sites, memory_sites, size);
    }
    replay->weight = timeline_cursor->chunk->weight;
    struct thread *thread = timeline_cursor->ref->thread;
    if (thread == replay->thread)
        return;
    replay->thread = thread;
    replay->selected_from_ns = selection_has_thread(replay->selection, thread)
                                   ? replay->selection->window.from_ns
                                   : UINT64_MAX;
    if (replay->heap)
        replay->heap_thread = heap_get_thread(replay->heap, thread);
    if (replay->objects)
        replay->space = objects_enter(replay->objects, thread);
}

/* Replays the steps of one thread until another thread's step is earlier, the batch is full, or a
 * heap event follows the first step. Returns false if no step is left before `end_ns`. */
ITERATOR_INLINE bool replay_steps(struct replay *replay, uint64_t end_ns, bool collects_accesses)
{
    struct timeline_cursor *timeline_cursor = replay->timeline_cursor =
        timeline_resume(replay->timeline, replay->has_step);
    replay->count = 0;
    replay->has_step = timeline_cursor;
    if (!timeline_cursor || timeline_cursor->step.time_ns >= end_ns)
        return false;
    enter_chunk(replay, timeline_cursor);
    struct chunk_state *state = timeline_cursor->user;
    const enum probe_kind first_to_stop = replay->heap ? MEMORY_ALLOCATE : UINT8_MAX;
    const uint64_t limit_ns = MIN(timeline_get_time_bound(replay->timeline), end_ns);
    struct chunk_iterator iterator = timeline_cursor->iterator;
    struct step step = timeline_cursor->step;
    const struct packed_site *memory_site =
        step.kind == OP_EVENT ? &state->memory_sites[step.op - iterator.ops] : NULL;
    if (memory_site && memory_site->kind >= first_to_stop)
        heap_handle_event(replay->heap, replay->heap_thread, timeline_cursor,
                          memory_site->memory_site);

    struct access *out = replay->accesses;
    bool has_step, changed_frame = false;
    do {
        if (!memory_site)
            changed_frame |= step.op && !op_is_clock(step.kind);
        else if (collects_accesses)
            out += decode_accesses(memory_site, &step, out);
        if (!(has_step = chunk_iterator_next(&iterator, &step)))
            break;
        memory_site = step.kind == OP_EVENT ? &state->memory_sites[step.op - iterator.ops] : NULL;
    } while (!(memory_site && memory_site->kind >= first_to_stop) && step.time_ns < limit_ns &&
             out < replay->accesses + REPLAY_BATCH);

    if (changed_frame && replay->heap)
        replay->heap_thread->calls.innermost.memory_site = NULL;
    timeline_cursor->iterator = iterator;
    timeline_cursor->step = step;
    replay->has_step = has_step;
    replay->count = out - replay->accesses;
    replay->position = state->accesses;
    state->accesses += replay->count;
    return true;
}

bool replay_fill(struct replay *replay)
{
    while (replay_steps(replay, replay->whole->window.to_ns, true))
        if (replay->count)
            return true;
    return false;
}

void replay_skip_to(struct replay *replay, uint64_t time_ns)
{
    while (replay_steps(replay, time_ns, false))
        continue;
}

bool replay_advance(struct replay *replay)
{
    if (replay_steps(replay, replay->whole->window.to_ns, false))
        return true;
    heap_finish(replay->heap, replay->selection->trace);
    return false;
}
