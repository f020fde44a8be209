/* A *period* is the time between two readings. Wall time minus CPU time is its time off the CPU,
 * which the switch counts and the run delay divide into blocked and runnable. The runtime ends a
 * period at each long interval, so that time belongs to the period's longest intervals. */
#include "collectord/decode/states.h"

#include "collectord/decode/output.h"

enum {
    /* Less time off the CPU is the jitter between the two clocks of a reading. */
    MIN_OFF_CPU_NS = 2000,
    MIN_CANDIDATE_NS = 300,
    /* The runtime takes a reading after a longer interval. A wait in a shorter one is an estimate.
     */
    MIN_MEASURED_NS = 20'000,
    MAX_WAITS_PER_PERIOD = 32,
    /* A library call ranks as this many times longer when blocked time is placed. */
    LIBRARY_RANK_FACTOR = 8,
    /* The run delay of sleeps that are too short for it to be read is at most this part of them. */
    SHORT_SLEEP_DELAY_DIVISOR = 4,
    MIN_ESTIMATED_WAIT_NS = 100'000,
    /* A shorter time between a thread's last op and its end can be the process's own exit. */
    MIN_UNOBSERVED_END_NS = 20'000'000,
    /* Less blocked time in the runtime can be that of short sleeps earlier in the period. */
    MIN_TRACER_SLEEP_NS = 200'000,
};

/* An interval of the period. */
struct candidate {
    struct window span;
    uint64_t free_ns; /* the part in the period that has no wait yet */
    uint64_t rank_factor;
    struct thread_states states;
};

void states_note_site(struct thread_decoder *thread, const struct site *site)
{
    if (!site->is_library)
        return;
    if (!thread->library_functions)
        thread->library_functions = g_hash_table_new(NULL, NULL);
    g_hash_table_add(thread->library_functions, (void *)site->function);
}

static bool is_library_function(const struct thread_decoder *thread, uint64_t function)
{
    return thread->library_functions &&
           g_hash_table_contains(thread->library_functions, (void *)function);
}

static void begin_period(struct thread_decoder *thread)
{
    const struct chunk_builder *builder = thread->builder;
    struct period_start *start = &thread->states.period_start;
    *start = (struct period_start){};
    if (!builder)
        return;
    start->chunk_serial = thread->chunk_serial;
    start->time_ns = builder->writer.now_ns;
    start->interval_count = builder->chunk->state_intervals->len;
    for (int i = 0; i < COLUMN_COUNT; i++)
        start->offsets[i] = builder->writer.at[i] - builder->chunk->columns[i]->data;
}

/* Advances `*cursor` in the op column past the next timed op, and returns whether that op returns
 * from a library function. */
static bool skip_to_timed_op(const struct thread_decoder *thread, const uint16_t **cursor)
{
    const struct chunk *chunk = thread->builder->chunk;
    const struct chunk_op *op;
    do
        op = &g_array_index(chunk->ops, struct chunk_op, *(*cursor)++);
    while (!op->timed);
    return op->kind == OP_RETURN &&
           is_library_function(thread, g_array_index(chunk->functions, uint64_t, op->function));
}

/* Lists the intervals of the period in the open chunk, which ends with a timed op, and moves their
 * state intervals to the list. Those are all of OP_TRACER. */
static GArray *take_candidates(struct thread_decoder *thread, bool ranks_library_calls)
{
    struct chunk *chunk = thread->builder->chunk;
    struct period_start start = thread->states.period_start;
    if (start.chunk_serial != thread->chunk_serial)
        start = (struct period_start){.time_ns = chunk->start_ns};
    const uint8_t *at[COLUMN_COUNT], *times_end = thread->builder->writer.at[COLUMN_TIMES];
    for (int i = 0; i < COLUMN_COUNT; i++)
        at[i] = chunk->columns[i]->data + start.offsets[i];
    const uint16_t *op_cursor = (const uint16_t *)at[COLUMN_OPS];
    const struct state_interval *intervals = (void *)chunk->state_intervals->data;
    size_t next_interval = start.interval_count;
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (uint64_t time_ns = start.time_ns, length_ns; at[COLUMN_TIMES] < times_end;
         time_ns += length_ns) {
        if ((length_ns = *at[COLUMN_TIMES]++) == CHUNK_LONG_TIME)
            at[COLUMN_LONG_TIMES] = varint_get(at[COLUMN_LONG_TIMES], &length_ns);
        bool is_library_call = ranks_library_calls && skip_to_timed_op(thread, &op_cursor);
        bool is_tracer = next_interval < chunk->state_intervals->len &&
                         intervals[next_interval].end_ns == time_ns + length_ns;
        if (length_ns < MIN_CANDIDATE_NS && !is_tracer)
            continue;
        uint64_t end_ns = time_ns + length_ns;
        struct candidate candidate = {
            .span = {time_ns, end_ns},
            .free_ns = end_ns - CLAMP(thread->states.reading.time_ns, time_ns, end_ns),
            .rank_factor = is_library_call || is_tracer ? LIBRARY_RANK_FACTOR : 1,
            .states.tracer_ns = is_tracer ? length_ns : 0,
        };
        g_array_append_val(candidates, candidate);
        next_interval += is_tracer;
    }
    g_array_set_size(chunk->state_intervals, start.interval_count);
    return candidates;
}

/* Null if no candidate has free time. */
static struct candidate *find_longest_candidate(GArray *candidates, bool is_ranked)
{
    struct candidate *longest = NULL;
    for (uint64_t i = 0, max_rank = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        uint64_t rank = MIN(candidate->free_ns, UINT64_MAX / LIBRARY_RANK_FACTOR) *
                        (is_ranked ? candidate->rank_factor : 1);
        if (rank > max_rank) {
            max_rank = rank;
            longest = candidate;
        }
    }
    return longest;
}

/* Moves as much of the waits in `states` as fits to `candidate`. */
static void place_waits(struct candidate *candidate, struct thread_states *states)
{
    struct thread_states part = thread_states_get_prefix(states, candidate->free_ns,
                                                         states->blocked_ns + states->runnable_ns);
    part.page_faults = part.major_faults = 0;
    thread_states_subtract(states, &part);
    candidate->free_ns -= part.blocked_ns + part.runnable_ns;
    if (candidate->states.tracer_ns) {
        /* If the runtime slept, the run delay followed wake-ups that it caused. */
        if (part.blocked_ns >= MIN_TRACER_SLEEP_NS)
            part.runnable_ns = 0;
        candidate->states.tracer_ns -= part.runnable_ns;
        part.blocked_ns = part.estimated_ns = 0;
    } else if (candidate->span.to_ns - candidate->span.from_ns < MIN_MEASURED_NS) {
        part.estimated_ns = part.blocked_ns + part.runnable_ns;
    }
    thread_states_add(&candidate->states, &part);
}

static void place_faults(struct candidate *candidate, const struct thread_states *states)
{
    if (!candidate || candidate->states.tracer_ns)
        return;
    candidate->states.page_faults = states->page_faults;
    candidate->states.major_faults = states->major_faults;
}

/* Ends the period with an OP_CLOCK at `time_ns`, and gives `states` to its intervals. */
static void place_states(struct thread_decoder *thread, uint64_t time_ns,
                         struct thread_states states)
{
    output_append_op(thread, OP_CLOCK, time_ns);
    bool has_blocked = states.blocked_ns;
    g_autoptr(GArray) candidates = take_candidates(thread, has_blocked);
    /* A major fault blocks. A minor one takes CPU time, and so is not where the waits are. */
    if (states.major_faults)
        place_faults(find_longest_candidate(candidates, false), &states);
    struct candidate *candidate;
    for (int i = 0; i < MAX_WAITS_PER_PERIOD && states.blocked_ns + states.runnable_ns &&
                    (candidate = find_longest_candidate(candidates, has_blocked));
         i++)
        place_waits(candidate, &states);
    if (!states.major_faults)
        place_faults(find_longest_candidate(candidates, false), &states);
    for (size_t i = 0; i < candidates->len; i++) {
        candidate = &g_array_index(candidates, struct candidate, i);
        chunk_add_state_interval(thread->builder->chunk, candidate->span, &candidate->states);
    }
}

/* The part of the period's `off_cpu_ns` that followed a wake-up or a preemption. `delay_gain_ns`
 * can also cover earlier periods. */
static uint64_t estimate_run_delay(const struct state_decoder *decoder, uint64_t off_cpu_ns,
                                   uint64_t delay_gain_ns)
{
    uint64_t delay_ns = delay_gain_ns - MIN(decoder->unread_runnable_ns, delay_gain_ns);
    uint64_t blocked_ns = decoder->unread_blocked_ns;
    uint64_t earlier_ns =
        (uint64_t)((unsigned __int128)delay_ns * blocked_ns / MAX(blocked_ns + off_cpu_ns, 1));
    return MIN(delay_ns - MIN(earlier_ns, blocked_ns / SHORT_SLEEP_DELAY_DIVISOR), off_cpu_ns);
}

/* The states of the period that `reading` ends. */
static struct thread_states classify_period(struct state_decoder *decoder,
                                            const struct state_reading *reading)
{
    const struct state_reading *previous = &decoder->reading;
    uint64_t wall_ns = reading->time_ns - previous->time_ns;
    uint64_t off_cpu_ns = wall_ns - MIN(reading->cpu_ns - previous->cpu_ns, wall_ns);
    off_cpu_ns = off_cpu_ns < MIN_OFF_CPU_NS ? 0 : off_cpu_ns;
    uint64_t delay_gain_ns =
        reading->run_delay_ns - MIN(previous->run_delay_ns, reading->run_delay_ns);
    bool has_blocked = reading->voluntary_switches != previous->voluntary_switches ||
                       reading->may_be_blocked || previous->may_be_blocked;
    struct thread_states states = {
        .runnable_ns =
            has_blocked ? estimate_run_delay(decoder, off_cpu_ns, delay_gain_ns) : off_cpu_ns,
        /* A CLONE_VM child's counts can be lower. */
        .page_faults = MAX((int32_t)(reading->page_faults - previous->page_faults), 0),
        .major_faults = MAX((int32_t)(reading->major_faults - previous->major_faults), 0),
    };
    states.blocked_ns = off_cpu_ns - states.runnable_ns;
    /* Without the run delay, the wait for a core after a wake-up counts as blocked. */
    states.estimated_ns = reading->run_delay_ns ? 0 : states.blocked_ns;
    decoder->unread_runnable_ns =
        delay_gain_ns ? 0 : decoder->unread_runnable_ns + states.runnable_ns;
    decoder->unread_blocked_ns = delay_gain_ns ? 0 : decoder->unread_blocked_ns + states.blocked_ns;
    return states;
}

void states_add_reading(struct thread_decoder *thread, struct state_reading reading)
{
    struct state_decoder *decoder = &thread->states;
    decoder->lacks_states = !reading.cpu_ns;
    if (decoder->lacks_states || reading.time_ns <= decoder->reading.time_ns)
        return;
    if (decoder->reading.time_ns && reading.cpu_ns >= decoder->reading.cpu_ns) {
        struct thread_states states = classify_period(decoder, &reading);
        if (states.blocked_ns || states.runnable_ns || states.page_faults)
            place_states(thread, reading.time_ns, states);
        /* The collector's own reading of the run delay can be the later one. */
        reading.run_delay_ns = MAX(reading.run_delay_ns, decoder->reading.run_delay_ns);
    }
    decoder->reading = reading;
    begin_period(thread);
}

void states_replay_reading(struct thread_decoder *thread, struct state_reading reading)
{
    if (thread->builder || !reading.cpu_ns)
        return;
    reading.time_ns = MAX(reading.time_ns, thread->next_chunk_ns);
    reading.may_be_blocked = true;
    thread->states.reading = reading;
}

void states_add_tracer_time(struct thread_decoder *thread, uint64_t end_ns)
{
    struct chunk_builder *builder = output_get_builder(thread);
    struct window span = {builder->writer.now_ns, MAX(end_ns, builder->writer.now_ns)};
    chunk_builder_append(builder, &(struct op_identity){.kind = OP_TRACER, .timed = true}, end_ns,
                         NULL);
    chunk_add_state_interval(builder->chunk, span,
                             &(struct thread_states){.tracer_ns = span.to_ns - span.from_ns});
}

uint64_t thread_decoder_get_time(const struct thread_decoder *thread)
{
    return thread->builder ? thread->builder->writer.now_ns : thread->next_chunk_ns;
}

static bool seems_blocked(const struct thread_decoder *thread)
{
    const struct state_reading *reading = &thread->states.reading;
    return is_library_function(thread, thread->top->function) ||
           (reading->may_be_blocked && reading->time_ns >= thread_decoder_get_time(thread));
}

/* Notes that the thread was at its last record at `time_ns`, so that an untimed call that is still
 * open gets the time up to then. */
static void sample_last_position(struct thread_decoder *thread, uint64_t time_ns)
{
    chunk_builder_add_sample(output_get_builder(thread), time_ns);
}

/* Adds the time from the last op to `time_ns` as an estimate: blocked, or else on the CPU. */
static void add_estimated_interval(struct thread_decoder *thread, uint64_t time_ns, bool is_blocked)
{
    uint64_t start_ns = thread_decoder_get_time(thread), length_ns = time_ns - start_ns;
    sample_last_position(thread, time_ns);
    output_append_op(thread, OP_CLOCK, time_ns);
    chunk_add_state_interval(
        thread->builder->chunk, (struct window){start_ns, time_ns},
        &(struct thread_states){.blocked_ns = is_blocked * length_ns, .estimated_ns = length_ns});
    if (thread->states.reading.time_ns) {
        thread->states.reading.time_ns = time_ns;
        thread->states.reading.may_be_blocked = true;
    }
    begin_period(thread);
}

static bool is_in_long_call(const struct thread_decoder *thread, uint64_t time_ns, uint64_t min_ns)
{
    return get_stack_depth(thread) && time_ns >= thread_decoder_get_time(thread) + min_ns;
}

void states_estimate_until(struct thread_decoder *thread, uint64_t time_ns)
{
    if (is_in_long_call(thread, time_ns, MIN_ESTIMATED_WAIT_NS) && seems_blocked(thread))
        add_estimated_interval(thread, time_ns, true);
}

void states_estimate_end(struct thread_decoder *thread, uint64_t ended_ns)
{
    states_estimate_until(thread, ended_ns);
    if (thread->states.lacks_states || !is_in_long_call(thread, ended_ns, MIN_UNOBSERVED_END_NS))
        return;
    /* One of several threads that makes no call for so long usually waits in untraced code. */
    bool was_seen_running = thread->states.reading.time_ns >= thread_decoder_get_time(thread);
    add_estimated_interval(thread, ended_ns,
                           thread->process->is_multithreaded && !was_seen_running);
}

void thread_decoder_add_observation(struct thread_decoder *thread, struct state_reading reading)
{
    const struct state_reading *previous = &thread->states.reading;
    if (!get_stack_depth(thread) || thread->switch_ns ||
        reading.time_ns <= thread_decoder_get_time(thread))
        return;
    if (!reading.cpu_ns || !previous->time_ns) {
        states_estimate_until(thread, reading.time_ns);
        if (!reading.cpu_ns)
            return;
    }
    /* The faults are left to the thread's next reading. */
    reading.page_faults = previous->page_faults;
    reading.major_faults = previous->major_faults;
    sample_last_position(thread, reading.time_ns);
    if (!thread->states.lacks_states)
        states_add_reading(thread, reading);
    output_append_op(thread, OP_CLOCK, reading.time_ns);
}

void thread_decoder_add_final_cpu_time(struct thread_decoder *thread, uint64_t time_ns,
                                       uint64_t cpu_ns)
{
    struct state_reading reading = thread->states.reading;
    /* The switch count is unknown. A thread that computes gets some CPU time even under load. */
    enum { MIN_RUNNING_SHARE_DIVISOR = 20 };
    reading.may_be_blocked =
        seems_blocked(thread) ||
        cpu_ns - reading.cpu_ns < (time_ns - reading.time_ns) / MIN_RUNNING_SHARE_DIVISOR;
    reading.time_ns = time_ns;
    reading.cpu_ns = cpu_ns;
    thread_decoder_add_observation(thread, reading);
}

void thread_decoder_advance_clock(struct thread_decoder *thread, uint64_t time_ns)
{
    states_estimate_until(thread, time_ns);
    output_append_op(thread, OP_CLOCK, time_ns);
}
