/* A chunk holds how long each state lasted in an interval between two timed ops, but not when. The
 * states are laid out in the order of enum slice_state, and the time on the CPU, which may as well
 * have come last, is given as the error of the others' positions. */
#include "cli/export/state_track.h"

#include "schema/format/chunk_states.h"

enum slice_state { SLICE_RUNNING, SLICE_BLOCKED, SLICE_RUNNABLE, SLICE_TRACER, SLICE_STATE_COUNT };
static const char *const state_names[SLICE_STATE_COUNT] = {"running", "blocked", "runnable",
                                                           "tracer"};

struct state_slice {
    enum slice_state state;
    uint64_t start_ns, end_ns;
    uint64_t position_error_ns, page_faults, major_faults;
    uint64_t estimated_ns; /* as in struct thread_states */
};

struct state_track {
    struct track_writer *writer;
    const struct thread *thread;
    struct track track;                   /* its id is 0 until it is added */
    GString *items[SLICE_STATE_COUNT][2]; /* ITEM_BEGIN and ITEM_END, without arguments */
    struct state_slice pending;           /* the latest slice, which the next may extend */
    struct window range;                  /* that state_track_add is adding */
};

struct state_track *state_track_begin(struct track_writer *writer, const struct thread *thread)
{
    struct state_track *track = g_new(struct state_track, 1);
    *track = (struct state_track){.writer = writer, .thread = thread};
    return track;
}

static struct item make_state_item(const struct state_track *track, enum item_kind kind,
                                   enum slice_state state)
{
    return (struct item){kind, &track->track, state_names[state], .category = "state"};
}

static void write_plain_item(struct state_track *track, enum item_kind kind, uint64_t time_ns)
{
    enum slice_state state = track->pending.state;
    GString **encoded_item = &track->items[state][kind];
    if (!*encoded_item)
        *encoded_item =
            encode_item(track->writer, make_state_item(track, kind, state), g_string_new(NULL));
    write_item(track->writer, *encoded_item, time_ns);
}

static void write_pending_slice(struct state_track *track)
{
    const struct state_slice *slice = &track->pending;
    uint64_t duration_ns = slice->end_ns - slice->start_ns;
    if (!duration_ns || duration_ns < track->writer->query->options->min_duration_ns)
        return;
    if (!track->track.id)
        track->track = add_track_beside_thread(track->writer, track->thread, "states");
    write_plain_item(track, ITEM_BEGIN, slice->start_ns);
    struct item_argument arguments[] = {{"position_error_ns", .number = slice->position_error_ns},
                                        {"page_faults", .number = slice->page_faults},
                                        {"major_faults", .number = slice->major_faults}};
    struct item end = make_state_item(track, ITEM_END, slice->state);
    end.arguments = arguments;
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        if (arguments[i].number)
            arguments[end.argument_count++] = arguments[i];
    end.is_estimate = thread_states_are_estimated(
        &(struct thread_states){.estimated_ns = slice->estimated_ns}, duration_ns);
    if (end.argument_count || end.is_estimate)
        add_item(track->writer, end, slice->end_ns);
    else
        write_plain_item(track, ITEM_END, slice->end_ns);
}

/* Adds the part of `slice` that is in track->range. Its faults count if its end is. */
static void add_slice(struct state_track *track, struct state_slice slice)
{
    struct state_slice *pending = &track->pending;
    if (slice.end_ns > track->range.to_ns)
        slice.page_faults = slice.major_faults = 0;
    slice.start_ns = MAX(slice.start_ns, track->range.from_ns);
    slice.end_ns = MIN(slice.end_ns, track->range.to_ns);
    if (slice.start_ns >= slice.end_ns)
        return;
    if (slice.state != pending->state || slice.start_ns != pending->end_ns) {
        write_pending_slice(track);
        *pending = slice;
        return;
    }
    pending->end_ns = slice.end_ns;
    pending->position_error_ns = MAX(pending->position_error_ns, slice.position_error_ns);
    pending->page_faults += slice.page_faults;
    pending->major_faults += slice.major_faults;
    pending->estimated_ns += slice.estimated_ns;
}

/* If `runs_last`, the interval's time on the CPU follows its other states. */
static void add_interval(struct state_track *track, const struct state_interval *interval,
                         bool runs_last)
{
    const struct thread_states *states = &interval->states;
    uint64_t cpu_ns = thread_states_get_cpu_ns(states, interval->end_ns - interval->start_ns);
    const uint64_t durations[SLICE_STATE_COUNT] = {cpu_ns, states->blocked_ns, states->runnable_ns,
                                                   states->tracer_ns};
    /* The faults go on the running slice or, if there is none, on the first. */
    bool has_added_faults = false;
    uint64_t time_ns = interval->start_ns;
    for (unsigned i = 0; i < SLICE_STATE_COUNT; i++) {
        enum slice_state state = (i + runs_last) % SLICE_STATE_COUNT;
        if (!durations[state])
            continue;
        struct state_slice slice = {state, time_ns, time_ns + durations[state],
                                    .position_error_ns = state == SLICE_RUNNING ? 0 : cpu_ns,
                                    .estimated_ns =
                                        state == SLICE_TRACER ? 0 : states->estimated_ns};
        if (!has_added_faults && (state == SLICE_RUNNING || !cpu_ns)) {
            slice.page_faults = states->page_faults;
            slice.major_faults = states->major_faults;
            has_added_faults = true;
        }
        add_slice(track, slice);
        time_ns = slice.end_ns;
    }
}

void state_track_add(struct state_track *track, const struct chunk *chunk, struct window range)
{
    if (!chunk->has_states)
        return;
    struct window window = track->writer->window;
    uint64_t time_ns = MAX(range.from_ns, MAX(window.from_ns, chunk->start_ns));
    uint64_t end_ns = MIN(range.to_ns, MIN(window.to_ns, chunk->end_ns));
    track->range = (struct window){time_ns, end_ns};
    const struct state_interval *intervals =
        (const struct state_interval *)chunk->state_intervals->data;
    for (size_t i = chunk_find_state_interval(chunk, time_ns);
         i < chunk->state_intervals->len && intervals[i].start_ns < end_ns; i++) {
        add_slice(track,
                  (struct state_slice){SLICE_RUNNING, time_ns, .end_ns = intervals[i].start_ns});
        /* The collector ends chunks while a thread is blocked; such a wait stays one slice. */
        add_interval(track, &intervals[i],
                     intervals[i].start_ns == chunk->start_ns &&
                         track->pending.state == SLICE_BLOCKED &&
                         track->pending.end_ns == chunk->start_ns);
        time_ns = intervals[i].end_ns;
    }
    add_slice(track, (struct state_slice){SLICE_RUNNING, time_ns, .end_ns = end_ns});
}

void state_track_finish(struct state_track *track)
{
    write_pending_slice(track);
    for (enum slice_state state = 0; state < SLICE_STATE_COUNT; state++)
        for (enum item_kind kind = ITEM_BEGIN; kind <= ITEM_END; kind++)
            if (track->items[state][kind])
                g_string_free(track->items[state][kind], TRUE);
    g_free(track);
}
